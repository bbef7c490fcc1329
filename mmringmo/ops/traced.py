"""Window attention for a traced graph, such as ONNX, which is to take any height and width.

While tracing, a size is a tensor, and a branch on it would be frozen. So nothing here branches.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmringmo.ops.window_attention import MASKED, position_index

_FIXED = ContextVar('fixed', default=False)


@contextmanager
def fixed_size(fixed: bool = True) -> Iterator[None]:
    """Trace the maps' present sizes as constants, which a runtime then computes with only once."""
    token = _FIXED.set(fixed)
    try:
        yield
    finally:
        _FIXED.reset(token)


def sides(shape: Any) -> list[Any]:
    """Whole numbers, or tensors where they are being traced."""
    return [int(side) if isinstance(side, Tensor) and _FIXED.get() else side for side in shape]


def may_be_nonzero(*values: Any) -> bool:
    return any(isinstance(value, Tensor) or value for value in values)


def window_attention(
    x: Tensor, project: Callable[[Tensor], Tensor], table: Tensor, window: int, shift: int
) -> Tensor:
    """`window_attention(project(x), ...)` of (N, H, W, C). One gather each for q, k and v pads,
    shifts and splits windows and heads at once, and one more undoes it all."""
    height, width = sides(x.shape[1:3])
    channels, heads = int(x.shape[3]), int(table.shape[1])
    size, head = channels // heads, torch.arange(heads)
    rows, wrapped_rows, row_places = _along(height, window, shift)
    columns, wrapped_columns, column_places = _along(width, window, shift)

    tokens = x.reshape(-1, height * width, channels)
    source = _pairs(rows * width, columns)
    if may_be_nonzero(height % window, width % window):
        tokens = F.pad(tokens, (0, 0, 0, 1))  # one token of zeros stands for all the padding
        outside = _pairs((rows >= height).long(), (columns >= width).long()) > 0
        source = torch.where(outside, height * width, source)
    qkv = project(tokens).reshape(x.shape[0], -1, size)
    index = 3 * heads * source[:, None] + head[:, None]
    q, k, v = (qkv[:, index + part * heads] for part in range(3))

    bias = table[position_index(window, table.device)].permute(2, 0, 1)
    if shift:
        region = _pairs(2 * wrapped_rows.long(), wrapped_columns.long())[:, None]
        bias = bias + (region[..., None] != region[..., None, :]) * MASKED
    out = F.softmax(q @ k.transpose(-1, -2) * size**-0.5 + bias, -1) @ v

    per_window, across = heads * window**2, (width + window - 1) // window
    down = row_places // window * across * per_window + row_places % window * window
    right = column_places // window * per_window + column_places % window
    back = (down[:, None] + right)[..., None] + head * window**2
    return out.reshape(x.shape[0], -1, size)[:, back].reshape(-1, height, width, channels)


def _along(length: Any, window: int, shift: int) -> tuple[Tensor, Tensor, Tensor]:
    """Along one padded and shifted side: where each (window, place) comes from and whether it
    wrapped round, then the place that each token went to."""
    padded = (length + window - 1) // window * window
    shift = shift * (length > window)
    source = torch.arange(padded).reshape(-1, window) + shift
    return source % padded, source >= padded, (torch.arange(length) + padded - shift) % padded


def _pairs(rows: Tensor, columns: Tensor) -> Tensor:
    """(windows, window^2) sums, from (windows down, window) and (windows across, window)."""
    return (rows[:, None, :, None] + columns[:, None]).reshape(-1, int(rows.shape[1]) ** 2)
