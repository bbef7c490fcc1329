# mypy: allow-untyped-defs, allow-incomplete-defs
"""`ops.window_attention.reference` in one kernel each way.

A tile is one head of one window, with its tokens in the first WINDOW^2 of 64 slots. Tokens are
read from the unpadded, unshifted map and written back to it. The backward pass computes the
probabilities again, so only the inputs are kept for it.
"""

from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmringmo.ops import window_attention as plain
from mmringmo.ops.kernels.grid import count_groups, place

SLOTS = tl.constexpr(64)
MASKED = tl.constexpr(plain.MASKED)
_SIZES = ['windows', 'height', 'width', 'down', 'right']


def takes(qkv: Tensor, table: Tensor, window: int) -> bool:
    """`tl.dot` needs powers of two from 16. Every Swin has heads of 32 channels."""
    return window**2 <= SLOTS.value and qkv.shape[-1] // (3 * table.shape[1]) in (16, 32)


@triton.jit
def _dot(a, b):
    # For fp32 operands Triton's default is one tf32 product, which keeps 10 bits; three keep 21.
    return tl.dot(a.to(b.dtype), b, input_precision='tf32x3')


@triton.jit
def _position_bias(table, head, HEADS: tl.constexpr, WINDOW: tl.constexpr):
    """(SLOTS, SLOTS). Empty slots get no attention; their own rows stay finite."""
    slot = tl.arange(0, SLOTS)
    used = slot < WINDOW * WINDOW
    code = tl.where(used, slot // WINDOW * (2 * WINDOW - 1) + slot % WINDOW, 0)
    row = code[:, None] - code[None, :] + 2 * WINDOW * (WINDOW - 1)
    return tl.where(
        used[None, :], tl.load(table + row * HEADS + head).to(tl.float32), -float('inf')
    )


@triton.jit
def _locate(window, height, width, down, right, WINDOW: tl.constexpr):
    """Per slot: its token's index in the map, whether there is such a token, and along which
    sides the shift wrapped it round. Then whether the window may hold padding."""
    rows, columns = tl.cdiv(height, WINDOW), tl.cdiv(width, WINDOW)
    image = window // (rows * columns)
    top = window // columns % rows * WINDOW + down
    left = window % columns * WINDOW + right
    slot = tl.arange(0, SLOTS)
    y, x = top + slot // WINDOW, left + slot % WINDOW
    wrapped_y, wrapped_x = y >= rows * WINDOW, x >= columns * WINDOW
    y = tl.where(wrapped_y, y - rows * WINDOW, y)
    x = tl.where(wrapped_x, x - columns * WINDOW, x)
    token = (image * height + y).to(tl.int64) * width + x
    real = (slot < WINDOW * WINDOW) & (y < height) & (x < width)
    region = 2 * wrapped_y.to(tl.int32) + wrapped_x.to(tl.int32)
    at_border = (top + WINDOW > height) | (left + WINDOW > width)
    return token[:, None], real[:, None], region, at_border


@triton.jit
def _load_qkv(qkv, qkv_bias, token, real, channel, C: tl.constexpr):
    """A padded token's key and value are the bias. Its query is never used."""
    start = qkv + token * (3 * C) + channel
    q = tl.load(start, real, 0.0)
    k = tl.load(start + C, real, tl.load(qkv_bias + C + channel).to(q.dtype))
    v = tl.load(start + 2 * C, real, tl.load(qkv_bias + 2 * C + channel).to(q.dtype))
    return q, k, v


@triton.jit
def _probabilities(q, k, bias, region, DIM: tl.constexpr):
    scores = _dot(q, tl.trans(k)) * DIM**-0.5 + bias
    scores += tl.where(region[:, None] == region[None, :], 0.0, MASKED)
    weights = tl.exp(scores - tl.max(scores, 1)[:, None])
    return weights * (1 / tl.sum(weights, 1))[:, None]


@triton.jit(do_not_specialize=_SIZES)
def attention_forward(
    qkv, qkv_bias, table, out,
    windows, height, width, down, right,
    HEADS: tl.constexpr, DIM: tl.constexpr, WINDOW: tl.constexpr,
):  # fmt: skip
    head, group, groups = place(HEADS)
    channel = head * DIM + tl.arange(0, DIM)[None, :]
    bias = _position_bias(table, head, HEADS, WINDOW)
    for window in range(group, windows, groups):
        token, real, region, _ = _locate(window, height, width, down, right, WINDOW)
        q, k, v = _load_qkv(qkv, qkv_bias, token, real, channel, HEADS * DIM)
        p = _probabilities(q, k, bias, region, DIM)
        tl.store(out + token * (HEADS * DIM) + channel, _dot(p, v), real)


@triton.jit(do_not_specialize=_SIZES)
def attention_backward(
    qkv, qkv_bias, table, d_out, d_qkv, d_qkv_bias, d_scores,
    windows, height, width, down, right,
    HEADS: tl.constexpr, DIM: tl.constexpr, WINDOW: tl.constexpr,
):  # fmt: skip
    """`d_qkv_bias` (groups, 3 C) and `d_scores` (groups, HEADS, SLOTS, SLOTS) are partial sums."""
    head, group, groups = place(HEADS)
    channel = head * DIM + tl.arange(0, DIM)[None, :]
    bias = _position_bias(table, head, HEADS, WINDOW)
    ds_sum = tl.zeros((SLOTS, SLOTS), tl.float32)
    dk_padding = tl.zeros((1, DIM), tl.float32)
    dv_padding = tl.zeros((1, DIM), tl.float32)
    for window in range(group, windows, groups):
        token, real, region, at_border = _locate(window, height, width, down, right, WINDOW)
        q, k, v = _load_qkv(qkv, qkv_bias, token, real, channel, HEADS * DIM)
        do = tl.load(d_out + token * (HEADS * DIM) + channel, real, 0.0)
        p = _probabilities(q, k, bias, region, DIM)
        start = d_qkv + token * (3 * HEADS * DIM) + channel
        dv = _dot(tl.trans(p.to(q.dtype)), do)
        tl.store(start + 2 * HEADS * DIM, dv, real)
        if at_border:  # empty slots add nothing here: their probabilities are 0
            dv_padding += tl.sum(tl.where(real, 0.0, dv), 0)[None, :]
        dp = _dot(do, tl.trans(v))
        ds = p * (dp - tl.sum(p * dp, 1)[:, None])
        ds_sum += ds
        ds = ds.to(q.dtype)
        tl.store(start, _dot(ds, k) * DIM**-0.5, real)
        dk = _dot(tl.trans(ds), q) * DIM**-0.5
        tl.store(start + HEADS * DIM, dk, real)
        if at_border:
            dk_padding += tl.sum(tl.where(real, 0.0, dk), 0)[None, :]

    start = d_qkv_bias + group * (3 * HEADS * DIM) + channel
    tl.store(start, tl.zeros((1, DIM), tl.float32))
    tl.store(start + HEADS * DIM, dk_padding)
    tl.store(start + 2 * HEADS * DIM, dv_padding)
    slot = tl.arange(0, SLOTS)
    tl.store(d_scores + (tl.program_id(0) * SLOTS + slot[:, None]) * SLOTS + slot[None, :], ds_sum)


class WindowAttention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, qkv: Tensor, qkv_bias: Tensor, table: Tensor, window: int, shift: int
    ) -> Tensor:
        inputs = qkv.contiguous(), qkv_bias.contiguous(), table.contiguous()
        n, height, width, channels = qkv.shape
        heads = table.shape[1]
        windows = n * triton.cdiv(height, window) * triton.cdiv(width, window)
        shifts = plain.shifts(height, width, window, shift)
        ctx.save_for_backward(*inputs)
        ctx.sizes = windows, height, width, *shifts, heads, channels // (3 * heads), window
        groups = count_groups(windows, heads, qkv.device, resident=3)
        out = qkv.new_empty(n, height, width, channels // 3)
        with torch.cuda.device_of(qkv):
            attention_forward[(groups * heads,)](*inputs, out, *ctx.sizes, num_stages=1)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        qkv, qkv_bias, table = ctx.saved_tensors
        windows, *_, heads, _, window = ctx.sizes
        groups = count_groups(windows, heads, qkv.device, resident=2)
        d_qkv = torch.empty_like(qkv)
        d_qkv_bias = qkv.new_empty(groups, len(qkv_bias), dtype=torch.float32)
        d_scores = d_qkv_bias.new_empty(groups, heads, SLOTS.value, SLOTS.value)
        tensors = qkv, qkv_bias, table, d_out.contiguous(), d_qkv, d_qkv_bias, d_scores
        with torch.cuda.device_of(qkv):
            attention_backward[(groups * heads,)](*tensors, *ctx.sizes, num_stages=1)
        # The table's row for a pair is the query's place plus the key's mirrored place: a fold.
        d_scores = d_scores.sum(0)[:, : window**2, : window**2]
        d_table = F.fold(d_scores.flip(2), 2 * window - 1, window).flatten(1).T
        return d_qkv, d_qkv_bias.sum(0), d_table, None, None
