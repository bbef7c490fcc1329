"""Operations on each token by itself, (..., C) -> (..., C')."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import torch
import torch.nn.functional as F
from torch import Tensor

from mmringmo.ops.dispatch import use_cpu_forms, use_kernels

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability().startswith('AVX')
)
# The product that torch.compile emits for a CPU. It has no gradient and ignores autocast.
_onednn_linear = getattr(torch.ops.mkldnn, '_linear_pointwise', None)
_ONEDNN_DTYPES = [torch.float32] if _HAS_ONEDNN else []
if _HAS_ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported():
    _ONEDNN_DTYPES.append(torch.bfloat16)
_is_autocast = partial(torch.is_autocast_enabled, 'cpu')
if torch.__version__ < '2.4':
    _is_autocast = partial(torch.is_autocast_cpu_enabled)
_MIN_TOKENS = 128  # with fewer, reordering the weights for a convolution costs what it gains


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    gelu: bool = False,
    fused: bool | None = None,
) -> Tensor:
    """`F.linear`, then `F.gelu` if asked. In fp32 on a CPU the first calls MKL, which does not use
    AVX-512 on AMD processors; oneDNN does. It reads the weights as they are, so no copy of them is
    kept that could go stale."""
    product: Callable[..., Tensor] = F.linear
    if use_cpu_forms(fused, x) and _suits_onednn(x, weight):
        if _onednn_linear and not torch.is_grad_enabled():
            epilogue: tuple[str, list[float], str]
            epilogue = ('gelu', [], 'none') if gelu else ('none', [], '')
            return _onednn_linear(x, weight, bias, *epilogue)
        if x.dtype == torch.float32 and x.numel() >= _MIN_TOKENS * x.shape[-1]:
            product = _as_convolution
    x = product(x, weight, bias)
    return F.gelu(x) if gelu else x


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    usable = bool(torch.backends.mkldnn.enabled) and not _is_autocast()
    return usable and x.dtype == weight.dtype and x.dtype in _ONEDNN_DTYPES


def _as_convolution(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    row = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    # Dilation changes no 1x1 result. Without it, a single thread is not given oneDNN.
    row = F.conv2d(row, weight[:, :, None, None], bias, dilation=2)
    return row.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """`F.layer_norm`. Its CPU kernel sums the parameters' gradients in the input's precision,
    where bf16 stops counting after a few hundred tokens, so there it trains in fp32."""
    if x.is_cpu and x.dtype in (torch.bfloat16, torch.float16) and torch.is_grad_enabled():
        return F.layer_norm(x.float(), weight.shape, weight.float(), bias.float(), eps).to(x.dtype)
    return F.layer_norm(x, weight.shape, weight, bias, eps)


def kernels_for(fused: bool | None, x: Tensor) -> ModuleType | None:
    """`kernels.tokenwise`, if it is to run on `x`."""
    if not use_kernels(fused, x):
        return None
    from mmringmo.ops.kernels import tokenwise as kernels

    return kernels if kernels.takes(x) else None
