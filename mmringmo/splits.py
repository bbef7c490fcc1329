"""Seeded splits. They use `RandomState`, whose stream is the same in every NumPy release."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from mmringmo.errors import UserError


def split_per_class(
    labels: Sequence[int] | np.ndarray, digests: Sequence[Hashable], ratio: float, seed: int
) -> np.ndarray:
    """Draw `ratio` of each class for training (True). Samples of equal digest stay together.

    Below a ratio of 1, a class of two or more different samples has some on either side.
    """
    if not 0 < ratio <= 1:
        raise UserError(f'the training ratio must be above 0 and at most 1, not {ratio}')
    copies: dict[int, Counter[Hashable]] = defaultdict(Counter)
    for label, digest in zip(labels, digests, strict=True):
        copies[int(label)][digest] += 1

    random = np.random.RandomState(seed)
    trains: dict[Hashable, bool] = {}
    for _, sizes in sorted(copies.items()):
        total = sizes.total()
        wanted = total if ratio == 1 else min(round(ratio * total), total - 1)
        taken = sum(size for digest, size in sizes.items() if trains.get(digest))
        free = [digest for digest in sizes if digest not in trains]
        for index in random.permutation(len(free)):
            digest = free[index]
            trains[digest] = taken == 0 or taken + sizes[digest] <= wanted
            taken += sizes[digest] * trains[digest]
    return np.array([trains[digest] for digest in digests], bool)
