"""The H-F branch and its sum with the L-F branch: the paper's equations 3-6."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmringmo.ops.dispatch import use_kernels
from mmringmo.ops.tokenwise import linear


def add_high_frequency(
    low: Tensor,
    x: Tensor,
    conv1: Tensor,
    conv3: Tensor,
    pool_weight: Tensor,
    pool_bias: Tensor,
    fused: bool | None = None,
) -> Tensor:
    """`low` plus the H-F branch of `x`, both (N, H, W, C).

    The weights are those of `nn.Conv2d` on C / 2 channels, each dense or depthwise.
    """
    if all(map(_is_depthwise, (conv1, conv3, pool_weight))) and use_kernels(fused, x):
        from mmringmo.ops.kernels import high_frequency as kernel

        if kernel.takes(x):
            return kernel.AddHighFrequency.apply(low, x, conv1 * conv3, pool_weight, pool_bias)
    return reference(low, x, conv1, conv3, pool_weight, pool_bias)


def reference(
    low: Tensor, x: Tensor, conv1: Tensor, conv3: Tensor, pool_weight: Tensor, pool_bias: Tensor
) -> Tensor:
    f1, f2 = x.chunk(2, -1)
    f1 = _conv3x3(_conv1x1(f1, conv1), conv3)  # (3)
    f2 = _conv1x1(_max_pool(f2), pool_weight, pool_bias)  # (4)
    return low + torch.cat([f1, f2], -1)  # (5), (6)


def _is_depthwise(weight: Tensor) -> bool:
    return weight.shape[1] == 1


def _conv1x1(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not _is_depthwise(weight):
        return linear(x, weight.flatten(1), bias)
    scale = weight.flatten().to(x.dtype)
    return x * scale if bias is None else torch.addcmul(bias.to(x.dtype), x, scale)


def _conv3x3(x: Tensor, weight: Tensor) -> Tensor:
    groups = len(weight) if _is_depthwise(weight) else 1
    return F.conv2d(x.permute(0, 3, 1, 2), weight, padding=1, groups=groups).permute(0, 2, 3, 1)


def _max_pool(x: Tensor) -> Tensor:
    channels_last = x.contiguous().permute(0, 3, 1, 2)
    return F.max_pool2d(channels_last, 3, stride=1, padding=1).permute(0, 2, 3, 1)
