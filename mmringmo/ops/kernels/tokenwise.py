# mypy: allow-untyped-defs, allow-incomplete-defs
"""A linear layer after LayerNorm or GELU, without keeping its input for the backward pass.

The backward kernel of LayerNorm or GELU has that function's input at hand, so it writes the output
again, for the weight's gradient. The matrix products are PyTorch's. LayerNorm writes their
precision directly; under autocast PyTorch's converts to fp32 and back, in passes of their own.

A tile of LayerNorm is a few whole tokens, and one of GELU a run of elements.
"""

from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmringmo.ops.kernels.grid import count_groups, place

_TILE = 1024  # elements, unless one token has more
_PER_WARP = 256  # eight elements a thread: one 16-byte load in bf16
_SIZES = ['tokens']


def takes(x: Tensor) -> bool:
    """A token must fit a program's registers; tokens are counted in 32 bits."""
    return x.shape[-1] <= 4096 and x.numel() // x.shape[-1] < 2**30


@triton.jit
def _standardise(x, first, tokens, eps, channel, C: tl.constexpr, TOKENS: tl.constexpr):
    """A tile's offsets, which of them exist, their standard scores and 1 / deviation."""
    token = first + tl.arange(0, TOKENS)[:, None]
    here, exists = token.to(tl.int64) * C + channel, (token < tokens) & (channel < C)
    value = tl.load(x + here, exists, 0.0).to(tl.float32)
    centred = tl.where(exists, value - tl.sum(value, 1)[:, None] / C, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / C + eps)
    return here, exists, centred * scale, scale


@triton.jit(do_not_specialize=_SIZES)
def layer_norm_forward(
    x, weight, bias, out,
    tokens, eps,
    C: tl.constexpr, TOKENS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    channel = tl.arange(0, BLOCK)[None, :]
    gain = tl.load(weight + channel, channel < C, 0.0).to(tl.float32)
    offset = tl.load(bias + channel, channel < C, 0.0).to(tl.float32)
    first = tl.program_id(0) * TOKENS
    here, exists, standard, _ = _standardise(x, first, tokens, eps, channel, C, TOKENS)
    tl.store(out + here, standard * gain + offset, exists)


@triton.jit(do_not_specialize=_SIZES)
def layer_norm_backward(
    x, weight, bias, d_out, out, d_x, d_parameters,
    tokens, eps,
    C: tl.constexpr, TOKENS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """`d_parameters` (groups, 2, C) gets partial sums for the weight and the bias."""
    _, group, groups = place(1)
    channel = tl.arange(0, BLOCK)[None, :]
    gain = tl.load(weight + channel, channel < C, 0.0).to(tl.float32)
    offset = tl.load(bias + channel, channel < C, 0.0).to(tl.float32)
    d_gain = tl.zeros((TOKENS, BLOCK), tl.float32)
    d_offset = tl.zeros((TOKENS, BLOCK), tl.float32)
    for first in range(group * TOKENS, tokens, groups * TOKENS):
        here, exists, standard, scale = _standardise(x, first, tokens, eps, channel, C, TOKENS)
        tl.store(out + here, standard * gain + offset, exists)
        d_y = tl.load(d_out + here, exists, 0.0).to(tl.float32)
        d_gain += d_y * standard
        d_offset += d_y
        d_standard = d_y * gain
        shared = (
            tl.sum(d_standard, 1)[:, None] + standard * tl.sum(d_standard * standard, 1)[:, None]
        )
        tl.store(d_x + here, (d_standard - shared / C) * scale, exists)

    start = d_parameters + group * (2 * C) + channel
    tl.store(start, tl.sum(d_gain, 0)[None, :], channel < C)
    tl.store(start + C, tl.sum(d_offset, 0)[None, :], channel < C)


@triton.jit(do_not_specialize=_SIZES)
def gelu_backward(x, d_out, out, d_x, tokens, C: tl.constexpr, TILE: tl.constexpr):
    here = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    exists = here < tokens.to(tl.int64) * C
    value = tl.load(x + here, exists, 0.0).to(tl.float32)
    cumulative = 0.5 + 0.5 * tl.erf(value * 0.7071067811865476)  # of the standard normal
    density = 0.3989422804014327 * tl.exp(-0.5 * value * value)
    d_y = tl.load(d_out + here, exists, 0.0).to(tl.float32)
    tl.store(out + here, value * cumulative, exists)
    tl.store(d_x + here, d_y * (cumulative + value * density), exists)


def norm_linear(
    x: Tensor, gain: Tensor, offset: Tensor, eps: float, weight: Tensor, bias: Tensor | None
) -> Tensor:
    """`F.linear(F.layer_norm(x, gain.shape, gain, offset, eps), weight, bias)`."""
    return NormLinear.apply(*_in_product_precision(x, weight, bias), x, gain, offset, eps)


def gelu_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear(F.gelu(x), weight, bias)`."""
    weight, bias = _in_product_precision(x, weight, bias)
    return GeluLinear.apply(weight, bias, x.to(weight.dtype))


def _in_product_precision(
    x: Tensor, weight: Tensor, bias: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    device = x.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
    return weight.to(dtype), None if bias is None else bias.to(dtype)


def _linear_gradients(ctx: Any, y: Tensor, d_out: Tensor) -> tuple[Tensor | None, Tensor | None]:
    """Those of the weight and the bias, which are a function's first two inputs."""
    y, d_out = y.view(-1, y.shape[-1]), d_out.view(-1, d_out.shape[-1])
    needs_weight, needs_bias = ctx.needs_input_grad[:2]
    return d_out.T @ y if needs_weight else None, d_out.sum(0) if needs_bias else None


class NormLinear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        weight: Tensor,
        bias: Tensor | None,
        x: Tensor,
        gain: Tensor,
        offset: Tensor,
        eps: float,
    ) -> Tensor:
        inputs = x.contiguous(), gain.contiguous(), offset.contiguous()
        channels = x.shape[-1]
        tokens, block = x.numel() // channels, triton.next_power_of_2(channels)
        tile = max(_TILE, block)
        ctx.sizes = tokens, eps, channels, tile // block, block
        ctx.tiles, ctx.warps = triton.cdiv(tokens, tile // block), tile // _PER_WARP
        ctx.save_for_backward(weight, *inputs)
        y = weight.new_empty(x.shape)
        with torch.cuda.device_of(x):
            layer_norm_forward[(ctx.tiles,)](*inputs, y, *ctx.sizes, num_warps=ctx.warps)
        return F.linear(y, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        weight, x, gain, offset = ctx.saved_tensors
        d_out = d_out.contiguous()
        groups = count_groups(ctx.tiles, 1, x.device, resident=16 // ctx.warps)
        y, d_x = weight.new_empty(x.shape), torch.empty_like(x)
        d_parameters = x.new_empty(groups, 2, len(gain), dtype=torch.float32)
        tensors = x, gain, offset, d_out @ weight, y, d_x, d_parameters
        with torch.cuda.device_of(x):
            layer_norm_backward[(groups,)](*tensors, *ctx.sizes, num_warps=ctx.warps)
        return *_linear_gradients(ctx, y, d_out), d_x, *d_parameters.sum(0), None


class GeluLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
        x = x.contiguous()
        ctx.save_for_backward(weight, x)
        return F.linear(F.gelu(x), weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        weight, x = ctx.saved_tensors
        d_out = d_out.contiguous()
        y, d_x = torch.empty_like(x), torch.empty_like(x)
        sizes = x.numel() // x.shape[-1], x.shape[-1], _TILE
        with torch.cuda.device_of(x):
            gelu_backward[(triton.cdiv(x.numel(), _TILE),)](x, d_out @ weight, y, d_x, *sizes)
        return *_linear_gradients(ctx, y, d_out), d_x
