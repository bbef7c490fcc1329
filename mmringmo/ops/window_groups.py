"""The L-F branch for inference on a CPU, a group of windows at a time.

Nothing in that branch looks outside a token's window. So one gather does the shift and the
partition, the whole branch runs on those tokens while they are in the cache (see `strips`), and
one scatter puts them back. Padded tokens exist only inside the attention.

What is cached here depends on sizes alone, never on a weight.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from mmringmo.ops import window_attention as plain
from mmringmo.ops.dispatch import infers_on_cpu
from mmringmo.ops.strips import piece_elements

_MIN_TOKENS = 1024  # every group reads all of the block's weights, which fewer do not repay
_SAFE_SUM = 1e30  # bf16 spans 1e-38 to 1e38


@dataclass(frozen=True)
class WindowGroup:
    """Some windows of a batch. Each has window^2 slots, which hold tokens or padding."""

    window: int
    places: Tensor  # (tokens,): where each is in the flattened batch, in the order of the slots
    slots: Tensor  # (tokens,): the slot of each
    padding: Tensor  # the other slots
    sources: Tensor  # (slots,): the token in each, and any token for padding
    mask: Tensor | None  # (windows, 1, window^2, window^2), to add to the scores

    @cached_property
    def order(self) -> Tensor:
        """The tokens in the batch's order."""
        return self.places.argsort()

    def attend(self, qkv: Tensor, qkv_bias: Tensor, table: Tensor) -> Tensor:
        """`window_attention` for this group's tokens: (tokens, 3 C) -> (tokens, C)."""
        heads, area, padded = table.shape[1], self.window**2, self.padding.numel() > 0
        if padded:
            qkv = qkv.index_select(0, self.sources)
            qkv[self.padding] = qkv_bias.to(qkv.dtype)
        bias = table.flatten().index_select(0, _bias_index(self.window, heads))
        bias = bias.view(1, heads, area, area).to(qkv.dtype)
        if self.mask is not None:
            bias = bias + self.mask.to(qkv.dtype)
        count = qkv.shape[0]
        out = _attention(qkv.view(count // area, area, 3, heads, -1).permute(2, 0, 3, 1, 4), bias)
        out = out.transpose(1, 2).reshape(count, -1)
        return out.index_select(0, self.slots) if padded else out


def _attention(qkv: Tensor, bias: Tensor) -> Tensor:
    """(3, windows, heads, window^2, D), with any strides -> (windows, heads, window^2, D)."""
    if qkv.dtype != torch.bfloat16:
        q, k, v = qkv.unbind()
        return F.scaled_dot_product_attention(q, k, v, bias)
    q, k, v = qkv.contiguous().unbind()  # in bf16, batched products beat that kernel
    scores = q @ k.mT
    torch.add(bias, scores, alpha=q.shape[-1] ** -0.5, out=scores)
    # Half of softmax's time goes on each row's maximum, which only keeps `exp` within range.
    weights = scores.exp()
    sums = weights.sum(-1, keepdim=True)
    smallest, largest = map(float, sums.aminmax())
    if smallest > 1 / _SAFE_SUM and largest < _SAFE_SUM:
        return (weights @ v).div_(sums)
    return scores.softmax(-1) @ v


@cache
def _bias_index(window: int, heads: int) -> Tensor:
    """The place in the flattened table for each head, query and key."""
    rows = plain.position_index(window, torch.device('cpu')).flatten()
    return (rows * heads + torch.arange(heads, device='cpu')[:, None]).flatten()


@lru_cache(maxsize=32)  # an encoder has eight layouts for each input size
def _groups(
    shape: tuple[int, ...], window: int, shift: int, size: int, dtype: torch.dtype
) -> list[WindowGroup]:
    """Groups of about `size` tokens. Windows with padding or a mask are grouped last."""
    n, height, width = shape
    layout = window, *plain.shifts(height, width, window, shift)
    places = torch.arange(n * height * width, device='cpu').view(*shape, 1)
    places = plain.pad_and_shift(places, places.new_full((1,), -1), *layout)
    masks = plain.shift_mask(places, *layout)[:, None]
    places = plain.partition(places, window).flatten(0, 1).squeeze(2)
    masked = masks.flatten(1).any(1).repeat(n)
    order = (2 * masked + (places < 0).any(1)).argsort(stable=True)
    groups = []
    for windows in order.chunk(max(round(n * height * width / size), 1)):
        content = places[windows].flatten()
        real = content >= 0
        slots, padding = real.nonzero()[:, 0], (~real).nonzero()[:, 0]
        sources = (real.cumsum(0) - 1).clamp_min(0)
        mask = masks[windows % len(masks)].to(dtype) * plain.MASKED if masked[windows[-1]] else None
        groups.append(WindowGroup(window, content[slots], slots, padding, sources, mask))
    return groups


def by_windows(
    branch: Callable[..., Tensor], x: Tensor, window: int, shift: int, fused: bool | None = None
) -> Tensor:
    """`branch(x)` for a map (N, H, W, C), or the same from `branch(tokens, group)` by groups."""
    if not infers_on_cpu(fused, x):
        return branch(x)
    tokens = x.flatten(0, 2)
    size = max(piece_elements(x) // x.shape[3], _MIN_TOKENS)
    first, *others = _groups(x.shape[:3], window, shift, size, x.dtype)
    part = branch(tokens.index_select(0, first.places), first)
    if not others:  # a gather is three times as fast as a scatter
        return part.index_select(0, first.order).view(x.shape)
    out = part.new_empty(tokens.shape).index_copy_(0, first.places, part)
    for group in others:
        out.index_copy_(0, group.places, branch(tokens.index_select(0, group.places), group))
    return out.view(x.shape)
