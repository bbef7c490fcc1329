"""Shifted-window attention on a channels-last map, as torchvision's Swin computes it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmringmo.ops.dispatch import use_kernels

MASKED = -100.0  # added to the scores between tokens that the cyclic shift brought together


def shifts(height: int, width: int, window: int, shift: int) -> tuple[int, int]:
    """There is no shift along a side that one window covers."""
    return (shift if height > window else 0), (shift if width > window else 0)


def position_index(window: int, device: torch.device) -> Tensor:
    """(window^2, window^2): the row of the position bias's table for each query and key."""
    token = torch.arange(window * window, device=device)
    code = token // window * (2 * window - 1) + token % window
    return code[:, None] - code + 2 * window * (window - 1)


def partition(x: Tensor, window: int) -> Tensor:
    """(N, H, W, C) -> (N, windows, window^2, C)."""
    n, h, w, c = x.shape
    x = x.reshape(n, h // window, window, w // window, window, c).transpose(2, 3)
    return x.reshape(n, -1, window * window, c)


def _pad_and_roll(x: Tensor, fill: Tensor, dim: int, padding: int, shift: int) -> Tensor:
    """Append `padding` tokens along `dim` and move the first `shift` to the end, in one copy."""
    if not padding and not shift:
        return x
    strip = fill.to(x.dtype).expand(*x.shape[:dim], padding, *x.shape[dim + 1 :])
    if not shift:
        return torch.cat([x, strip], dim)
    first, rest = x.split([shift, x.shape[dim] - shift], dim)
    return torch.cat([rest, strip, first], dim)


def pad_and_shift(x: Tensor, fill: Tensor, window: int, down: int, right: int) -> Tensor:
    """Pad (N, H, W, C) with the token `fill` to whole windows, then shift it cyclically."""
    _, height, width, _ = x.shape
    x = _pad_and_roll(x, fill, 2, -width % window, right)
    return _pad_and_roll(x, fill, 1, -height % window, down)


def shift_mask(x: Tensor, window: int, down: int, right: int) -> Tensor:
    """(windows, window^2, window^2): the pairs to mask in the padded and shifted map `x`."""
    _, h, w, _ = x.shape
    wrapped_row = torch.arange(h, device=x.device) >= h - down
    wrapped_column = torch.arange(w, device=x.device) >= w - right
    region = partition((2 * wrapped_row[:, None] + wrapped_column)[None, :, :, None], window)[0]
    return region != region.transpose(1, 2)


def window_attention(
    qkv: Tensor, qkv_bias: Tensor, table: Tensor, window: int, shift: int, fused: bool | None = None
) -> Tensor:
    """Pad, shift, attend within windows, and undo both.

    Args:
        qkv: (N, H, W, 3 C), the projection of the unpadded map.
        qkv_bias: (3 C,), the projection of a padded token. Padded tokens are real keys.
        table: ((2 window - 1)^2, heads), the relative position bias.

    Returns:
        (N, H, W, C).
    """
    if use_kernels(fused, qkv):
        from mmringmo.ops.kernels import window_attention as kernel

        if kernel.takes(qkv, table, window):
            return kernel.WindowAttention.apply(qkv, qkv_bias, table, window, shift)
    return reference(qkv, qkv_bias, table, window, shift)


def reference(qkv: Tensor, qkv_bias: Tensor, table: Tensor, window: int, shift: int) -> Tensor:
    n, height, width, _ = qkv.shape
    heads = table.shape[1]
    down, right = shifts(height, width, window, shift)
    qkv = pad_and_shift(qkv, qkv_bias, window, down, right)
    _, h, w, _ = qkv.shape
    bias = table[position_index(window, table.device)].permute(2, 0, 1)
    if down or right:
        bias = bias + shift_mask(qkv, window, down, right)[:, None] * MASKED

    qkv = qkv.reshape(n, h // window, window, w // window, window, 3, heads, -1)
    q, k, v = qkv.permute(5, 0, 1, 3, 6, 2, 4, 7).reshape(3, n, -1, heads, window**2, qkv.shape[-1])
    scores = (q * q.shape[-1] ** -0.5) @ k.transpose(-1, -2)
    out = F.softmax(scores + bias.to(scores.dtype), -1).to(v.dtype) @ v

    out = out.reshape(n, h // window, w // window, heads, window, window, -1)
    out = out.permute(0, 1, 4, 2, 5, 3, 6).reshape(n, h, w, -1)
    if down or right:
        out = out.roll((down, right), (1, 2))
    return out[:, :height, :width].contiguous()
