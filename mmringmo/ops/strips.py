"""Cutting a map into pieces for inference on a CPU.

A piece's intermediate results stay in the cache, and the allocator uses their memory again. Those
of a whole large map come fresh from the system, at a page fault for every 4 KiB.
"""

from collections.abc import Callable, Iterator
from itertools import product

import torch
from torch import Tensor

from mmringmo.ops.dispatch import infers_on_cpu

_THREAD_BYTES = 2**20  # of a piece, for each thread: about its second-level cache


def piece_elements(x: Tensor) -> int:
    """How many elements of `x` make a piece."""
    return _THREAD_BYTES * torch.get_num_threads() // x.element_size()


def needs_strips(fused: bool | None, x: Tensor) -> bool:
    return infers_on_cpu(fused, x) and x.numel() > 2 * piece_elements(x)


def strips(x: Tensor, step: int = 1) -> Iterator[tuple[slice, slice]]:
    """The images and rows of each piece of (N, H, W, C). Rows are cut at multiples of `step`."""
    n, height, width, channels = x.shape
    # Rows that a caller adds above and below a strip should be few beside its own.
    rows = max(piece_elements(x) // (width * channels * step), 8) * step
    images = max(rows // height, 1)
    for image, row in product(range(0, n, images), range(0, height, rows)):
        yield slice(image, image + images), slice(row, row + rows)


def in_strips(
    function: Callable[[Tensor], Tensor], x: Tensor, step: int, fused: bool | None = None
) -> Tensor:
    """`function(x)`, which makes each row of its output from `step` rows of (N, H, W, C)."""
    if not needs_strips(fused, x):
        return function(x)
    out = None
    for images, rows in strips(x, step):
        part = function(x[images, rows])
        if out is None:
            out = part.new_empty(len(x), -(-x.shape[1] // step), *part.shape[2:])
        out[images, rows.start // step : rows.stop // step] = part
    assert out is not None
    return out
