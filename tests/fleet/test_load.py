"""Container limits, read from a file system that the test lays out as the kernel would."""

import os

import pytest

from celeriac.crawler.autoscale.load import Limits, Load

GROUP = "sys/fs/cgroup/"


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def version_2(folder, seconds, used):
    files = {
        "cpu.max": "50000 100000",
        "cpu.stat": f"usage_usec {seconds * 10**6}\nuser_usec 0",
        "memory.max": 1000,
        "memory.current": used + 300,
        "memory.stat": "active_file 7\ninactive_file 300",
    }
    return {f"{GROUP}{folder}/{name}": text for name, text in files.items()}


def version_1(folder, seconds, used):
    return {
        f"{GROUP}cpu/{folder}/cpu.cfs_quota_us": 50000,
        f"{GROUP}cpu/{folder}/cpu.cfs_period_us": 100000,
        f"{GROUP}cpuacct/{folder}/cpuacct.usage": seconds * 10**9,
        f"{GROUP}memory/{folder}/memory.limit_in_bytes": 1000,
        f"{GROUP}memory/{folder}/memory.usage_in_bytes": used + 300,
        f"{GROUP}memory/{folder}/memory.stat": "inactive_file 1\ntotal_inactive_file 300",
    }


@pytest.mark.parametrize(
    ("files", "member_of", "limited"),
    [
        pytest.param(version_2, "0::/", "", id="container"),
        pytest.param(version_2, "0::/system.slice/crawl.service", "system.slice/crawl.service", id="service"),
        pytest.param(version_2, "0::/system.slice/crawl.service", "system.slice", id="slice"),
        pytest.param(version_1, "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f", "", id="old container"),
        pytest.param(version_1, "4:memory:/crawl\n2:cpu,cpuacct:/crawl", "crawl", id="old service"),
    ],
)
def test_use_is_measured_against_the_limits(tmp_path, files, member_of, limited):
    lay_out(tmp_path, {"proc/self/cgroup": member_of} | files(limited, seconds=100, used=250))
    limits = Limits(tmp_path)
    assert limits.cores() == 1
    assert limits.use(elapsed=10) == 0.25
    lay_out(tmp_path, files(limited, seconds=104, used=250))
    assert limits.use(elapsed=10) == 0.8
    lay_out(tmp_path, files(limited, seconds=104, used=1000))
    assert Load(False, limits).measure() == 1


@pytest.mark.parametrize(
    "files",
    [{}, {f"{GROUP}cpu.max": "max 100000", f"{GROUP}memory.max": "max", f"{GROUP}memory.current": 5}],
    ids=["no control groups", "no limits"],
)
def test_without_limits_only_the_machine_counts(tmp_path, files):
    lay_out(tmp_path, files)
    limits = Limits(tmp_path)
    assert limits.use(elapsed=1) == 0
    assert limits.cores() == (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count())
    assert 0 < Load(True, limits).measure() <= 1
