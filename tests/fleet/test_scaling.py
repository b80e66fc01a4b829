"""The autoscaler's decisions, against a model of a worker."""

import itertools
import random

import pytest

from celeriac.crawler.autoscale.policy import Reading, decide
from celeriac.settings.fleet import BeatOptions

OPTIONS = BeatOptions()


def sizes(seconds, work, load=lambda busy, at: 0.1, start=8, least=8, most=200):
    """The pool's size after each second. `work(at)` is how many requests could be in flight."""
    slots, past, seen = start, None, []
    for at in range(seconds):
        busy = min(slots, work(at))
        reading = Reading(1e9 + at, slots, least, most, busy / slots, min(1, load(busy, at)), work(at) - busy)
        slots, past = decide(reading, past, OPTIONS)
        seen.append(slots)
    return seen


def turns(seen):
    """How often the pool changed between growing and shrinking."""
    ways = [after > before for before, after in itertools.pairwise(seen) if after != before]
    return sum(one != other for one, other in itertools.pairwise(ways))


@pytest.mark.parametrize("others", [0.05, 0.3, 0.5, 0.7])
@pytest.mark.parametrize("seed", range(5))
def test_it_grows_from_8_to_200_within_30_s_whatever_else_the_machine_runs(others, seed):
    noise = random.Random(seed)
    assert sizes(30, lambda at: 5000, lambda busy, at: others + busy / 4000 + noise.uniform(-0.02, 0.02))[-1] == 200


def test_it_grows_no_further_than_the_work():
    assert set(sizes(120, lambda at: 50)[10:]) == {50}


def test_it_gives_the_slots_back_when_the_work_ends():
    seen = sizes(60, lambda at: 5000 if at < 30 else 0)
    assert (seen[29], seen[-1], turns(seen)) == (200, 8, 1)


def test_work_that_idle_slots_could_take_is_no_reason_to_grow():
    assert decide(Reading(1e9, 16, 8, 200, 0.1, 0.1, 500), None, OPTIONS)[0] == 16


def test_it_does_not_grow_on_a_loaded_machine():
    assert set(sizes(60, lambda at: 5000, lambda busy, at: 0.85)) == {8}


def test_it_shrinks_until_the_load_is_bearable():
    seen = sizes(120, lambda at: 5000, lambda busy, at: busy / 60, start=200)
    assert 40 <= seen[-1] <= 57
    assert turns(seen[:60]) <= 1
    assert len(set(seen[60:])) == 1


def test_a_lull_or_a_spike_costs_no_slot():
    assert set(sizes(300, lambda at: 0 if at % 20 >= 16 else 5000, start=200)) == {200}
    assert set(sizes(300, lambda at: 5000, lambda busy, at: 1 if at % 20 >= 16 else 0.5, start=200)) == {200}


def test_a_pool_outside_its_bounds_is_brought_back():
    assert sizes(1, lambda at: 5000, start=300) == [200]
    assert sizes(1, lambda at: 0, start=2) == [8]


@pytest.mark.parametrize("seed", range(3))
def test_steady_work_settles_on_one_size(seed):
    dice = random.Random(seed)
    for _ in range(50):
        work, start, slots_for_a_core = dice.randint(0, 1000), dice.randint(8, 200), 20 * 100 ** dice.random()
        cpu, memory = dice.uniform(0, 0.7), dice.uniform(0, 0.75)

        def load(busy, at, cpu=cpu, memory=memory, slots_for_a_core=slots_for_a_core):
            return max(memory, cpu + busy / slots_for_a_core + dice.uniform(-0.02, 0.02))

        seen = sizes(400, lambda at, work=work: work, load, start)
        assert turns([start, *seen]) <= 2
        assert turns(seen[120:]) == 0


@pytest.mark.parametrize("seed", range(5))
def test_the_bounds_and_the_cooldown_hold_whatever_is_measured(seed):
    dice = random.Random(seed)
    moments = [(dice.choice([0, 20, 1000]), dice.choice([0, dice.random(), 1])) for _ in range(200)]
    seen = sizes(1000, lambda at: moments[at // 5][0], lambda busy, at: moments[at // 5][1])
    assert 8 <= min(seen) < max(seen) <= 200
    changes = [(at, after < before) for at, (before, after) in enumerate(itertools.pairwise(seen)) if after != before]
    for (then, _), (at, shrank) in itertools.pairwise(changes):
        assert at - then >= OPTIONS.scale_cooldown * (2 if shrank else 1)
