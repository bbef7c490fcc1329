"""Operations on each token by itself, (..., C) -> (..., C'), in the forms that suit a CPU."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from mmringmo.ops.dispatch import is_eager

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability().startswith('AVX')
)
_MIN_TOKENS = 128  # with fewer, reordering the weights for oneDNN costs what the product gains
_CACHED_ELEMENTS = 2**21  # a few megabytes, which stay in the last-level cache


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. In fp32 on a CPU that calls MKL, which does not use AVX-512 on AMD processors;
    a 1x1 convolution calls oneDNN, which does."""
    suits = is_eager() and x.is_cpu and x.dtype == torch.float32 and _HAS_ONEDNN
    if not suits or x.numel() < _MIN_TOKENS * x.shape[-1] or not torch.backends.mkldnn.enabled:
        return F.linear(x, weight, bias)
    row = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    # Dilation changes no 1x1 result. Without it, a single thread is not given oneDNN.
    row = F.conv2d(row, weight[:, :, None, None], bias, dilation=2)
    return row.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """`F.layer_norm`. Its CPU kernel sums the parameters' gradients in the input's precision,
    where bf16 stops counting after a few hundred tokens, so there it trains in fp32."""
    if x.is_cpu and x.element_size() < 4 and torch.is_grad_enabled():
        return F.layer_norm(x.float(), weight.shape, weight.float(), bias.float(), eps).to(x.dtype)
    return F.layer_norm(x, weight.shape, weight, bias, eps)


def in_chunks(function: Callable[[Tensor], Tensor], x: Tensor, width: int) -> Tensor:
    """`function(x)`. For inference on a CPU it runs on a few tokens at a time, so that its
    intermediate results, of `width` elements a token, stay in the cache."""
    if not is_eager() or not x.is_cpu or torch.is_grad_enabled():
        return function(x)
    tokens = x.flatten(0, -2)
    count = len(tokens) * width // _CACHED_ELEMENTS
    if count < 2:
        return function(x)
    return torch.cat([function(part) for part in tokens.chunk(count)]).unflatten(0, x.shape[:-1])
