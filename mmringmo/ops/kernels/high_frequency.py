# mypy: allow-untyped-defs, allow-incomplete-defs
# mypy: disable-error-code="assignment"
"""`ops.high_frequency.reference` for depthwise weights, in one kernel each way.

A tile is a run of pixels and a block of channels, taken from both halves of the map. Its eight
neighbours come from the cache. The caller multiplies the 1x1 convolution into the 3x3 `taps`.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmringmo.ops.kernels.grid import count_groups, place

_TILE = 512  # elements: four a thread, as the backward pass keeps eleven sums of each in registers
_SIZES = ['pixels', 'height', 'width']


def takes(x: Tensor) -> bool:
    """Each half must split into blocks of at least 8 channels; pixels are counted in 32 bits."""
    return x.shape[-1] % 16 == 0 and x.numel() // x.shape[-1] < 2**30


@triton.jit
def _locate(first, pixels, height, width, PIXELS: tl.constexpr):
    """Each pixel's index, whether it exists, and its row and column."""
    pixel = first + tl.arange(0, PIXELS)[:, None]
    return pixel.to(tl.int64), pixel < pixels, pixel // width % height, pixel % width


@triton.jit
def _neighbour(pixel, exists, row, column, height, width, TAP: tl.constexpr):
    """The pixel under a tap of a 3x3 kernel, and whether it is inside the image."""
    y, x = row + (TAP // 3 - 1), column + (TAP % 3 - 1)
    inside = exists & (y >= 0) & (y < height) & (x >= 0) & (x < width)
    return pixel + (TAP // 3 - 1) * width + (TAP % 3 - 1), inside


@triton.jit
def _load(pointer, mask=None, other=None):
    return tl.load(pointer, mask, other).to(tl.float32)


@triton.jit(do_not_specialize=_SIZES)
def high_frequency_forward(
    low, x, taps, pool_weight, pool_bias, out, winners,
    pixels, height, width,
    HALF: tl.constexpr, PIXELS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """`winners` (pixels, HALF), unless None, gets the tap that won each maximum."""
    lane, group, groups = place(HALF // BLOCK)
    channel = lane * BLOCK + tl.arange(0, BLOCK)[None, :]
    weights = [_load(taps + channel * 9 + tap) for tap in (0, 1, 2, 3, 4, 5, 6, 7, 8)]
    scale, bias = _load(pool_weight + channel), _load(pool_bias + channel)
    for first in range(group * PIXELS, pixels, groups * PIXELS):
        pixel, exists, row, column = _locate(first, pixels, height, width, PIXELS)
        here = pixel * (2 * HALF) + channel
        f1 = _load(low + here, exists, 0.0)
        maximum = tl.full((PIXELS, BLOCK), -float('inf'), tl.float32)
        winner = tl.full((PIXELS, BLOCK), 4, tl.int32)
        for tap in tl.static_range(9):
            other, inside = _neighbour(pixel, exists, row, column, height, width, tap)
            there = x + other * (2 * HALF) + channel
            f1 += weights[tap] * _load(there, inside, 0.0)
            value = _load(there + HALF, inside, 0.0)
            # As in PyTorch, the first of equal values wins, and NaN beats everything.
            wins = inside & ((value > maximum) | (value != value))
            maximum, winner = tl.where(wins, value, maximum), tl.where(wins, tap, winner)
        f2 = _load(low + here + HALF, exists, 0.0) + maximum * scale + bias
        tl.store(out + here, f1, exists)
        tl.store(out + here + HALF, f2, exists)
        if winners is not None:
            tl.store(winners + pixel * HALF + channel, winner, exists)


@triton.jit(do_not_specialize=_SIZES)
def high_frequency_backward(
    x, taps, pool_weight, winners, d_out, d_x, d_parameters,
    pixels, height, width,
    HALF: tl.constexpr, PIXELS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Each pixel gathers from the outputs that it fed. `d_parameters` (groups, 11, HALF) gets
    partial sums for the nine taps, the pool's weight and its bias."""
    lane, group, groups = place(HALF // BLOCK)
    channel = lane * BLOCK + tl.arange(0, BLOCK)[None, :]
    weights = [_load(taps + channel * 9 + tap) for tap in (0, 1, 2, 3, 4, 5, 6, 7, 8)]
    scale = _load(pool_weight + channel)
    zero = tl.zeros((PIXELS, BLOCK), tl.float32)
    d_taps, d_scale, d_bias = (zero, zero, zero, zero, zero, zero, zero, zero, zero), zero, zero
    for first in range(group * PIXELS, pixels, groups * PIXELS):
        pixel, exists, row, column = _locate(first, pixels, height, width, PIXELS)
        here = pixel * (2 * HALF) + channel
        f1, f2 = _load(x + here, exists, 0.0), _load(x + here + HALF, exists, 0.0)
        d_f1, d_maximum, sums = zero, zero, ()
        for tap in tl.static_range(9):
            other, inside = _neighbour(pixel, exists, row, column, height, width, 8 - tap)
            there = d_out + other * (2 * HALF) + channel
            d_conv, d_pool = _load(there, inside, 0.0), _load(there + HALF, inside, 0.0)
            d_f1 += weights[tap] * d_conv
            sums += (d_taps[tap] + f1 * d_conv,)
            winner = tl.load(winners + other * HALF + channel, inside, 0)
            d_maximum += tl.where(winner == tap, d_pool, 0.0)
            if tap == 4:
                d_bias += d_pool
        d_taps = sums
        d_scale += f2 * d_maximum
        tl.store(d_x + here, d_f1, exists)
        tl.store(d_x + here + HALF, d_maximum * scale, exists)

    totals = d_taps + (d_scale, d_bias)  # noqa: RUF005 (Triton has no starred tuples)
    for i in tl.static_range(11):
        tl.store(d_parameters + (group * 11 + i) * HALF + channel, tl.sum(totals[i], 0)[None, :])


class AddHighFrequency(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        low, x, taps, pool_weight, pool_bias = (tensor.contiguous() for tensor in inputs)
        n, height, width, channels = x.shape
        pixels, half = n * height * width, channels // 2
        block = math.gcd(half, 64)
        ctx.sizes = pixels, height, width, half, _TILE // block, block
        ctx.tiles, ctx.lanes = triton.cdiv(pixels, _TILE // block), half // block
        groups = count_groups(ctx.tiles, ctx.lanes, x.device, resident=4)
        out = torch.empty_like(low)
        winners = x.new_empty(pixels, half, dtype=torch.int8) if any(ctx.needs_input_grad) else None
        tensors = low, x, taps, pool_weight, pool_bias, out, winners
        with torch.cuda.device_of(x):
            high_frequency_forward[(groups * ctx.lanes,)](*tensors, *ctx.sizes)
        ctx.save_for_backward(x, taps, pool_weight, winners)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, ...]:
        x, taps, pool_weight, winners = ctx.saved_tensors
        groups = count_groups(ctx.tiles, ctx.lanes, x.device, resident=3)
        d_x = torch.empty_like(x)
        d_parameters = x.new_empty(groups, 11, len(taps), dtype=torch.float32)
        tensors = x, taps, pool_weight, winners, d_out.contiguous(), d_x, d_parameters
        with torch.cuda.device_of(x):
            high_frequency_backward[(groups * ctx.lanes,)](*tensors, *ctx.sizes)
        sums = d_parameters.sum(0)
        return d_out, d_x, sums[:9].T.reshape(taps.shape), sums[9].view_as(pool_weight), sums[10]
