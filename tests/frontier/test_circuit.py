"""An origin in trouble is spared, probed, and at last given up; a few broken pages sink nothing."""

from celeriac.crawler.frontier import keys
from tests.frontier.rig import LEASE, A, urls

COOLDOWN = 30


def break_down(job, count=5):
    for flight in [job.lease().land("down") for _ in range(count)]:
        flight.again()


def probe(rig, job):
    rig.after(COOLDOWN)
    (flight,) = job.lease_all()
    assert flight.lease.probe
    return flight


def test_an_open_circuit_holds_its_origin_alone(rig):
    job = rig.open(*urls(A, 9))
    break_down(job)
    job.add(f"{A}:81/")
    job.open()
    rig.after(COOLDOWN - 1)
    assert job.drain() == [f"{A}:81/"]
    assert (job.status().queued, job.status().waiting_on, job.domains()[0].circuit) == (9, "circuit", "open")


def test_only_failures_in_a_row_count(rig):
    job = rig.open(*urls(A, 10))
    for health in ["down"] * 4 + ["up"] + ["down"] * 4:
        job.lease().land(health)
    assert not job.lease().lease.probe


def test_one_broken_pages_retries_open_nothing(rig):
    job = rig.open(f"{A}/", breaker_threshold=2)
    for _ in range(6):
        job.lease().down()
    assert not job.lease().lease.probe


def test_a_crawl_without_a_breaker_ignores_anothers_circuit(rig):
    break_down(rig.open(*urls(A, 5)))
    job = rig.open(*urls(A, 9), breaker_threshold=0)
    assert job.domains()[0].circuit == "closed"
    break_down(job, 9)
    assert len(job.drain()) == 9


def test_all_crawls_together_send_one_probe_of_an_untried_url(rig):
    first = rig.open(*urls(A, 9))
    break_down(first)
    second = rig.open(*urls(A, 9))
    rig.after(COOLDOWN)
    (flight,) = first.lease_all() + second.lease_all()
    assert (flight.lease.probe, flight.entry.attempts) == (True, 0)
    rig.after(5)
    assert first.lease_all() + second.lease_all() == []
    flight.store()
    rig.after(1)
    assert first.lease()


def test_a_probe_that_was_lost_or_never_sent_is_replaced_at_once(rig):
    job = rig.open(*urls(A, 9))
    break_down(job)
    probe(rig, job).land(None, unsent=True)
    assert job.lease().lease.probe
    rig.after(LEASE)
    assert job.lease().lease.probe


def test_five_failed_probes_end_the_crawl_and_a_retry_probes_again(rig):
    job = rig.open(*urls(A, 12))
    break_down(job)
    for _ in range(5):
        probe(rig, job).down()
    for flight in job.lease_all():
        flight.land(None, unsent=True).fail(flight.lease.verdict.reason)
    assert (job.state, job.status().failed) == (("stopping", "finished"), {"host-down": 12})
    job.close()
    rig.wait(1)
    assert job.retry("host-down") == 12
    assert job.lease() is None
    probe(rig, job).store()
    assert len(job.drain()) == 11


def test_a_page_that_once_worked_is_the_probe_only_when_no_untried_one_is_left(rig):
    job = rig.open(*urls(A, 10))
    job.lease().land(good_path="/0").store()
    break_down(job)
    assert sorted(probe(rig, job).down().url for _ in range(4)) == urls(A, 10)[6:]
    last = probe(rig, job)
    assert (last.url, last.lease.good_path) == (None, "/0")
    last.land("up")
    assert len(job.drain()) == 9


def test_a_late_success_ends_the_wait_and_a_late_probe_reopens_nothing(rig):
    job = rig.open(*urls(A, 20), breaker_cooldown=1)
    slow = job.lease()
    break_down(job)
    rig.after(1)
    (late,) = job.lease_all()
    slow.store()
    job.lease().land("up")
    job.lease().land("up")
    for _ in range(3):
        job.lease().land("up")
    job.lease().land("down")
    late.land("down")
    assert not job.lease().lease.probe


def test_a_circuit_on_an_origin_that_a_crawl_lacks_is_not_its_own(rig):
    break_down(rig.open(*urls(A, 5)))
    job = rig.open("http://www.a.example/")
    assert (job.domains()[0].circuit, job.status().waiting_on) == ("closed", None)


def test_countless_failing_hosts_neither_swell_the_gate_nor_close_an_open_circuit(rig):
    job = rig.open(*urls(A, 6))
    break_down(job)
    job.add(*(f"http://h{n}.a.example/" for n in range(120)))
    job.open()
    for flight in iter(job.lease, None):
        flight.land("down").fail()
    circuits = rig.store.record(keys.GATE + "a.example")["circuits"]
    assert len(circuits) == 100
    assert "probe_at" in circuits[A]


def test_a_probe_whose_answer_says_nothing_of_the_host_counts_as_failed(rig):
    job = rig.open(*urls(A, 12))
    break_down(job)
    for _ in range(5):
        probe(rig, job).land(None).again()
    assert job.lease().lease.verdict.reason == "host-down"


def test_a_probe_that_is_asked_for_quiet_closes_the_circuit(rig):
    job = rig.open(*urls(A, 12))
    break_down(job)
    probe(rig, job).land(None, quiet=1000).again()
    assert job.lease() is None
    rig.after(1)
    assert not job.lease().lease.probe


def test_robots_txt_waits_for_an_open_circuit_too(rig):
    break_down(rig.open(*urls(A, 6)))
    assert rig.open(f"{A}/", ignore_robots=False).lease() is None
