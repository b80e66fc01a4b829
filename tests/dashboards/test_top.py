"""`celeriac top`, on a terminal and off one."""

import io
import os
import pty
import select
import subprocess
import termios
from contextlib import closing

import pytest
from rich.cells import cell_len
from rich.console import Console

import celeriac
from celeriac.crawler.frontier.client import RedisClient
from celeriac.dashboards.board import Board
from celeriac.dashboards.terminal.screen import draw
from tests.support.fleets import BIN, PATIENCE, until


@pytest.mark.parametrize(("width", "height"), [(80, 23), (200, 60)])
def test_all_of_it_fits_and_a_pages_text_stays_text(fleet, crawl, web, width, height):
    with closing(RedisClient(fleet.redis.url)) as store:
        board, console = Board(store), Console(file=io.StringIO(), width=width)
        console.print(draw(board.crawls(), 0, board.watch(crawl.id), board.fleet.get(), width, height))
    text = console.file.getvalue()
    assert len(text.splitlines()) <= height
    assert max(map(cell_len, text.splitlines())) <= width
    assert all(part in text for part in ("garden", "idle", "1 http-status", web.host, "WAITING ON", "[red]"))
    assert "\x1b" not in text


def test_a_warning_is_shown(fleet, warned):
    with closing(RedisClient(fleet.redis.url)) as store:
        board, console = Board(store), Console(file=io.StringIO(), width=120)
        console.print(draw(board.crawls(), 0, board.watch(warned.id), board.fleet.get(), 120, 30))
    assert "warning     needs-browser on " in console.file.getvalue()


def test_keys_pause_resume_and_quit_and_the_terminal_is_given_back(fleet, crawl):
    ours, theirs = pty.openpty()
    before, shown = termios.tcgetattr(theirs), bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return text in shown

    with subprocess.Popen(
        [BIN / "celeriac", "top"], env=fleet.shell.env | {"TERM": "xterm"}, stdin=theirs, stdout=theirs
    ) as top:
        try:
            until(lambda: shows(b"garden"))
            for key, state in ((b"p", "paused"), (b"r", "idle")):
                os.write(ours, key)
                until(lambda state=state: shows(state.encode()) and crawl.status().state == state)
            os.write(ours, b"q")
            until(lambda: shows(b"\x1b[?1049l"), "the screen to be restored")
            assert top.wait(PATIENCE) == 0
        finally:
            top.kill()
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)


def test_off_a_terminal_it_logs_until_the_crawl_stops(fleet, crawl):
    top = fleet.shell.start("top", "garden")
    until(lambda: "action=progress crawl=garden state=idle pages=2" in top.log)
    crawl.stop()
    assert top.wait() == 0
    assert "state=stopped" in top.log


def test_a_users_observer_gets_each_snapshot(crawl, caplog):
    states = []
    with caplog.at_level("INFO", "celeriac"):
        last = crawl.watch(
            lambda seen: states.append(seen.status.state), celeriac.LogObserver(), lambda _: crawl.stop()
        )
    assert (states[0], states[-1], last.reason) == ("idle", "stopped", "requested")
    assert caplog.records[-1].fields["pages"] == 2
