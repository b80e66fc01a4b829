"""Real database and file servers on loopback, which a test can stop and start again with their data kept."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.ports import free_port

ROOT = Path(__file__).resolve().parents[2]
_FROM_CONDA = ("mongod", "docker-compose")
"""Debian has no build of these, so a machine without conda may lack them. CI may not."""


def program(name, package):
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), *ROOT.glob(".tools/*/bin")]
    folders.append("/usr/sbin")
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, folders)]))
    if not found and name in _FROM_CONDA and not os.environ.get("CI"):
        pytest.skip(f"{name} is not installed: install {package}")
    if not found:
        pytest.fail(f"{name} is not on PATH, in /usr/lib/postgresql or in .tools: install {package}", pytrace=False)
    return found


class Server:
    """As a context manager, it is running inside the block and gone after it."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        # Not pytest's folder, which another user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="celeriac-db-"))
        self.identity = {}
        self.process = None
        self.port = free_port()

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def leave_root(self):
        """PostgreSQL and PgBouncer refuse to run as root."""
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as out:
            self.process = subprocess.Popen(self.command(), stdout=out, stderr=out, cwd=self.folder, **self.identity)
        deadline = time.monotonic() + 60
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{type(self).__name__} did not start:\n{log.read_text()[-2000:]}", pytrace=False)
            time.sleep(0.05)

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
            self.process = None


class PostgreSQL(Server):
    # SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGINT
    password = "open-sesame"

    def url(self, database="postgres", login=f"celeriac:{password}"):
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def prepare(self):
        self.leave_root()
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        options = ["--username=celeriac", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        command = [program("initdb", "PostgreSQL"), "--no-sync", *options, "data"]
        made = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self.identity)
        assert made.returncode == 0, made.stderr

    def command(self):
        return [program("postgres", "PostgreSQL"), "-D", "data", "-F", "-k", "", "-h", "127.0.0.1", f"-p{self.port}"]

    def is_ready(self):
        command = [program("pg_isready", "PostgreSQL"), "-q", "-h127.0.0.1", f"-p{self.port}", "-Uceleriac"]
        return subprocess.run(command).returncode == 0


class PgBouncer(Server):
    """A pooler in transaction mode, which gives each transaction the next of its few sessions with `server`."""

    # SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGQUIT

    def __init__(self, server):
        super().__init__()
        self.server = server

    def url(self, *args, **kwargs):
        return self.server.url(*args, **kwargs).replace(f":{self.server.port}/", f":{self.port}/")

    def prepare(self):
        self.leave_root()
        (self.folder / "users").write_text(f'"celeriac" "{self.server.password}"\n')
        (self.folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n"
        )

    def command(self):
        return [program("pgbouncer", "PgBouncer"), "pool.ini"]


class MongoDB(Server):
    def url(self, database="celeriac", login=None):
        return f"mongodb://{login + '@' if login else ''}127.0.0.1:{self.port}/{database}"

    def command(self):
        options = ["--bind_ip=127.0.0.1", f"--port={self.port}", "--nounixsocket", "--wiredTigerCacheSizeGB=0.25"]
        return [program("mongod", "conda-forge's mongodb"), f"--dbpath={self.folder}", *options]


class Ftp(Server):
    """Serves the folder `files`. It stands for any remote file system, since fsspec needs no further package for it."""

    def url(self, name, login="celeriac:open-sesame"):
        return f"ftp://{login}@127.0.0.1:{self.port}/{name}"

    def prepare(self):
        self.files = self.folder / "files"
        self.files.mkdir()

    def command(self):
        login = ["--username=celeriac", "--password=open-sesame", "--write"]
        # As `python -m pyftpdlib`, but without its pause after a wrong password.
        program = "import pyftpdlib.__main__ as ftp; ftp.FTPHandler.auth_failed_timeout = 0; ftp.main()"
        return [sys.executable, "-c", program, "-i127.0.0.1", f"-p{self.port}", f"-d{self.files}", *login]
