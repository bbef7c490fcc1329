"""The H-F branch and its sum with the L-F branch: the paper's equations 3-6."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmringmo.ops.dispatch import use_cpu_forms, use_kernels
from mmringmo.ops.strips import needs_strips, strips


def add_high_frequency(
    low: Tensor,
    x: Tensor,
    conv1: Tensor,
    conv3: Tensor,
    pool_weight: Tensor,
    pool_bias: Tensor,
    fused: bool | None = None,
) -> Tensor:
    """`low` plus the H-F branch of `x`, both (N, H, W, C). Inference may overwrite `low`.

    The weights are those of `nn.Conv2d` on C / 2 channels, each dense or depthwise.
    """
    depthwise = all(map(_is_depthwise, (conv1, conv3, pool_weight)))
    if depthwise and use_kernels(fused, x):
        from mmringmo.ops.kernels import high_frequency as kernel

        if kernel.takes(x):
            return kernel.AddHighFrequency.apply(low, x, conv1 * conv3, pool_weight, pool_bias)
    weights: tuple[Tensor | None, Tensor, Tensor, Tensor] = conv1, conv3, pool_weight, pool_bias
    if depthwise and (use_cpu_forms(fused, x) or torch.jit.is_tracing()):
        weights = None, conv1 * conv3, pool_weight, pool_bias
    if not needs_strips(fused, x):
        return low + _branch(x, *weights)  # (6)
    for images, rows in strips(x):
        above = min(rows.start, 1)  # a strip reads one more row on each side
        high = _branch(x[images, rows.start - above : rows.stop + 1], *weights)
        low[images, rows].add_(high[:, above : above + rows.stop - rows.start])
    return low


def _branch(
    x: Tensor, conv1: Tensor | None, conv3: Tensor, pool_weight: Tensor, pool_bias: Tensor
) -> Tensor:
    """`conv1` is None once it has been multiplied into `conv3`."""
    f1, f2 = [half.permute(0, 3, 1, 2) for half in x.split(len(conv3), -1)]
    f1 = _conv3x3(f1 if conv1 is None else _conv1x1(f1, conv1), conv3)  # (3)
    f2 = _conv1x1(F.max_pool2d(f2, 3, stride=1, padding=1), pool_weight, pool_bias)  # (4)
    return torch.cat([f1.permute(0, 2, 3, 1), f2.permute(0, 2, 3, 1)], -1)  # (5)


def _is_depthwise(weight: Tensor) -> bool:
    return weight.shape[1] == 1


def _conv1x1(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not _is_depthwise(weight):
        return F.conv2d(x, weight, bias)
    if torch.jit.is_tracing():  # ONNX Runtime then keeps the pooled map in its own fast layout
        return F.conv2d(x, weight, bias, groups=len(weight))
    scale = weight.view(-1, 1, 1).to(x.dtype)
    return x * scale if bias is None else torch.addcmul(bias.view_as(scale).to(x.dtype), x, scale)


def _conv3x3(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight, padding=1, groups=len(weight) if _is_depthwise(weight) else 1)
