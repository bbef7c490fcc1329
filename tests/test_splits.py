import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmringmo.errors import UserError
from mmringmo.splits import split_per_class


@pytest.mark.parametrize('ratio, count', [(0.8, 80), (0.5, 50), (0.2, 20), (1, 100)])
def test_each_class_gives_its_share(ratio, count):
    labels = np.arange(300) % 3
    train = split_per_class(labels, range(300), ratio, seed=0)
    assert np.bincount(labels[train]).tolist() == [count] * 3


def test_the_seed_alone_decides():
    def draw(seed):
        return np.flatnonzero(split_per_class([0] * 10, range(10), 0.5, seed)).tolist()

    assert draw(0) == sorted(np.random.RandomState(0).permutation(10)[:5])
    assert draw(1) != draw(0)


@pytest.mark.parametrize('ratio', [0.01, 0.99])
def test_a_small_class_is_on_both_sides(ratio):
    train = split_per_class([0, 0, 1], 'abc', ratio, seed=0)
    assert sorted(train[:2]) == [False, True]
    assert train[2]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12))), st.floats(0.05, 1))
def test_identical_files_stay_on_one_side(samples, ratio):
    labels, digests = [label for label, _ in samples], [digest for _, digest in samples]
    train = split_per_class(labels, digests, ratio, seed=0)
    assert len(set(zip(digests, train.tolist(), strict=True))) == len(set(digests))


@pytest.mark.parametrize('ratio', [0, 80, float('nan')])
def test_a_ratio_out_of_range_is_refused(ratio):
    with pytest.raises(UserError, match='ratio'):
        split_per_class([0], ['a'], ratio, seed=0)
