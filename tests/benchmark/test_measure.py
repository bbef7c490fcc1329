import time

import pytest
import torch

from mmringmo.benchmark.measure import Case, Contender, measure, peak_bytes

CPU = torch.device('cpu')
RIGHT = [torch.full((4,), 100.0), torch.ones(3)]


def contender(name, result=RIGHT, seconds=0.0, log=None):
    def step():
        time.sleep(seconds)
        if log is not None:
            log.append(name)
        return result

    return Contender(name, lambda: (step, RIGHT))


def test_contenders_take_turns_and_get_their_own_times():
    log = []
    contenders = [contender('a', seconds=0.05, log=log), contender('b', seconds=0.1, log=log)]
    a, b = measure(Case('', contenders, 0.01), 3, CPU)
    assert ''.join(log[-6:]) == 'abbaab'
    assert min(a.samples_ms) >= 50 and min(b.samples_ms) >= 100
    assert b.median_ms == sorted(b.samples_ms)[1]


@pytest.mark.parametrize(
    'result',
    [[RIGHT[0] * 1.1, RIGHT[1]], [RIGHT[0], RIGHT[1] * 1.1], [RIGHT[0] * torch.nan, RIGHT[1]]],
    ids=['output', 'small gradient', 'nan'],
)
def test_a_wrong_result_is_never_timed(result):
    wrong, right = measure(Case('', [contender('x', result), contender('y')], 0.01), 1, CPU)
    assert 'WrongResult' in wrong.problem and not wrong.samples_ms
    assert right.error == 0 and right.samples_ms


def test_peak_memory_counts_what_is_held_at_once():
    def step():
        kept = torch.ones(1000)
        for _ in range(5):
            torch.ones(3000)
        return [kept]

    assert peak_bytes(step, CPU) == 4 * (1000 + 3000)
