"""A data folder outlives a change from Redis to Valkey, or back."""

import os
from contextlib import closing
from pathlib import Path

import pytest
import redis

from celeriac.private.folder import DataFolder, Holder
from celeriac.private.server import Server, new_socket
from tests.support.databases import ROOT
from tests.support.fleets import BIN, until
from tests.support.sites import pages


@pytest.fixture(scope="module")
def servers():
    """The folders of conda-forge's Redis and Valkey, neither of which reads the other's snapshots."""
    folders = {name: ROOT / f".tools/{name}-server/bin" for name in ("redis", "valkey")}
    if not all(map(Path.exists, folders.values())) and not os.environ.get("CI"):
        pytest.skip("run scripts/install valkey-server newest-redis")
    return folders


def crawl_and_rewrite(shell, web, monkeypatch, server_folder, with_snapshot):
    """Leaves a crawl in a folder whose append-only file that server has rewritten, as when it has grown."""
    shell.env["PATH"] = f"{BIN}:{server_folder}"
    shell.crawl(web.url, "--name", "c")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(server_folder))
        holder = Holder(new_socket(), is_fleet=False)
        (server := Server(DataFolder(shell.folder / ".celeriac"), holder)).start()
    try:
        with closing(redis.Redis.from_url(holder.url)) as client:
            if with_snapshot:
                client.config_set("aof-use-rdb-preamble", "yes")
            client.bgrewriteaof()
            until(lambda: not client.info("persistence")["aof_rewrite_in_progress"], "the rewrite")
    finally:
        server.stop()


@pytest.mark.parametrize(("writer", "reader"), [("redis", "valkey"), ("valkey", "redis")])
def test_either_server_opens_what_the_other_wrote(servers, shell, site, monkeypatch, writer, reader):
    crawl_and_rewrite(shell, site(pages(12)), monkeypatch, servers[writer], with_snapshot=False)
    shell.env["PATH"] = f"{BIN}:{servers[reader]}"
    assert len(shell.run("export", "c").records) == 12


def test_a_folder_with_a_snapshot_is_opened_by_the_server_that_can(servers, shell, site, monkeypatch):
    crawl_and_rewrite(shell, site(pages(12)), monkeypatch, servers["redis"], with_snapshot=True)
    shell.env["PATH"] = f"{BIN}:{servers['valkey']}"
    assert "another version of Redis or Valkey" in shell.run("export", "c", status=1).err
    shell.env["PATH"] += f":{servers['redis']}"
    assert len(shell.run("export", "c").records) == 12
