"""The corruption part: FD-MIM's corruption of a batch, as a share of the step that holds it."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from mmringmo.benchmark.measure import Case, Contender, Trial, WrongResult
from mmringmo.benchmark.settings import Settings
from mmringmo.benchmark.training import Work
from mmringmo.ops.corruption import Corruption


def cases(settings: Settings, device: torch.device, scratch: Path) -> Iterator[Case]:
    work = Work('pretrain', device, scratch)
    contenders = [
        Contender('corruption', partial(_build, work), ours=True),
        Contender('whole step', work.ours, ours=True),
    ]
    yield Case(f'FD-MIM corruption, {work.shape}', contenders, shares=True)


def _build(work: Work) -> Trial:
    corrupt = Corruption(**work.cfg.model.corruption)
    images = torch.randn(work.batch_size, 3, work.side, work.side, device=work.device)
    corrupted, zeroed = corrupt(images)

    def per_patch(pixels: torch.Tensor) -> torch.Tensor:
        size = corrupt.patch_size
        return pixels.unfold(2, size, size).unfold(3, size, size).sum((1, 4, 5)).flatten(1)

    counts, changed = per_patch(zeroed), per_patch(corrupted != images) > 0
    patches = math.ceil(corrupt.patch_ratio * counts.shape[1])
    pixels = math.ceil(corrupt.pixel_ratio * corrupt.patch_size**2)
    right = (changed.sum(1) == patches).all() and (counts == pixels * changed).all()
    if not right or (corrupted * zeroed).any():
        raise WrongResult(f'an image should have {patches} changed patches of {pixels} zeros each')
    return Trial(partial(corrupt, images), calls=None)
