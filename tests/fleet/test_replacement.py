"""A process that cannot go on is replaced. These use a small stand-in for a worker, with shorter limits."""

import signal

PRELUDE = """
import os, pathlib, re, signal, sys, time
from celeriac.crawler.common.hook_timer import HookTimeout, HookTimer, set_hook_timeout, timed
from celeriac.crawler.worker import guardian, replacement

worker = replacement.Replacement([sys.executable, "-c", "import os; print('replaced by', os.getpid())"])
"""

FREEZES = """
pathlib.Path("impatient.py").write_text(
    pathlib.Path(guardian.__file__).read_text().replace("FROZEN_SECONDS = 15", "FROZEN_SECONDS = 2")
)
guardian.__file__ = "impatient.py"
signal.signal(signal.SIGTERM, lambda *_: None)
worker.start_guardian()
if sys.argv[1:]:
    signal.raise_signal(signal.SIGTERM)
re.match("(a+)+$", "a" * 80 + "!")
"""

LEAKS = """
replacement.MAX_ABANDONED_THREADS = 2
for leaked in range(1, 4):
    with (timer := HookTimer()):
        set_hook_timeout(0.01)
        try:
            timed(time.sleep, 10**6)
        except HookTimeout:
            worker.add_abandoned(timer.abandoned)
    if reason := worker.reason():
        print(reason, flush=True)
        worker.replace(reason)
"""


def test_a_frozen_process_is_replaced_unless_it_was_told_to_end(shell):
    frozen = shell.run("-c", PRELUDE + FREEZES, command="python", status=-signal.SIGKILL)
    assert "worker-frozen" in frozen.err
    assert "replaced by" in frozen.out
    ended = shell.run("-c", PRELUDE + FREEZES, "told to end", command="python", status=-signal.SIGKILL)
    assert "replaced by" not in ended.out


def test_a_process_with_too_many_lost_threads_starts_afresh_under_its_id(shell):
    process = shell.start("-c", PRELUDE + LEAKS, command="python")
    assert process.wait() == 0
    assert "3 hooks that timed out have not ended" in process.log
    assert f"replaced by {process.pid}" in process.log
