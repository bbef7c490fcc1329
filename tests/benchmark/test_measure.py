from types import SimpleNamespace

import pytest
import torch

from mmringmo.benchmark import measure as module
from mmringmo.benchmark.measure import Case, Contender, Trial, checked_error, measure, peak_bytes

CPU = torch.device('cpu')
RIGHT = [torch.full((4,), 100.0), torch.ones(3)]


@pytest.fixture
def clock(monkeypatch):
    """A clock that only the steps move, and the names of the steps that moved it."""
    clock = SimpleNamespace(now=0.0, log=[], perf_counter=lambda: clock.now)
    monkeypatch.setattr(module, 'time', clock)
    return clock


def timed(clock, name, seconds, **options):
    """Its steps take `seconds` in turn, and fail when these run out."""
    times = iter(seconds)

    def step():
        clock.now += next(times)
        clock.log.append(name)

    return Contender(name, lambda: Trial(step, **options))


def giving(result):
    return Contender('', lambda: Trial(lambda: result, checked_error(result, RIGHT, 0.01)))


def test_contenders_take_turns_and_get_their_own_times(clock):
    def reset():
        clock.now += 100

    contenders = [timed(clock, 'a', [1, 9, 2]), timed(clock, 'b', [3] * 6, calls=2, reset=reset)]
    a, b = measure(Case('', contenders, tensors=False), 3, CPU)
    assert ''.join(clock.log) == 'abbbbaabb'
    assert (a.samples_ms, a.median_ms, b.samples_ms) == ([1e3, 9e3, 2e3], 2e3, [3e3] * 3)


@pytest.mark.parametrize(('seconds', 'rounds'), [(0.1, 7), (0.7, 5), (60, 3)])
def test_a_long_case_gets_fewer_rounds(clock, seconds, rounds):
    (row,) = measure(Case('', [timed(clock, 'a', [seconds] * 9)], tensors=False), None, CPU)
    assert len(row.samples_ms) == rounds


def test_a_failure_in_a_late_round_costs_only_its_own_row(clock):
    contenders = [timed(clock, 'a', [1]), timed(clock, 'b', [1] * 3)]
    a, b = measure(Case('', contenders, tensors=False), 3, CPU)
    assert a.problem and a.median_ms is None and len(b.samples_ms) == 3


@pytest.mark.parametrize(
    'result',
    [[RIGHT[0] * 1.1, RIGHT[1]], [RIGHT[0], RIGHT[1] * 1.1], [RIGHT[0] * torch.nan, RIGHT[1]]],
    ids=['output', 'small gradient', 'nan'],
)
def test_a_wrong_result_is_never_timed(result):
    wrong, right = measure(Case('', [giving(result), giving(RIGHT)]), 1, CPU)
    assert 'WrongResult' in wrong.problem and not wrong.samples_ms
    assert right.error == 0 and right.samples_ms


def test_peak_memory_counts_what_is_held_at_once():
    def step():
        kept = torch.ones(1000)
        for _ in range(5):
            torch.ones(3000)
        return [kept]

    assert peak_bytes(step, CPU) == 4 * (1000 + 3000)
