"""Deformable convolution as bilinear sampling and one matrix product."""

import torch
import torch.nn.functional as F
from torch import Tensor


def deform_conv(x: Tensor, offset: Tensor, weight: Tensor) -> Tensor:
    """mmcv's `deform_conv2d` at stride 1, with one group and the padding that keeps the size.

    `x` is (N, C, H, W), `weight` (D, C, K, K), and `offset` (N, 2 K K, H, W) holds (y, x) for each
    tap. Sampling runs in fp32 and the product follows autocast. Any batch size works.
    """
    batch, _, height, width = x.shape
    size = weight.shape[-1]
    rows, columns, taps = (torch.arange(n, device=x.device) for n in (height, width, size * size))
    taps = taps[:, None, None]
    dy, dx = offset.float().reshape(batch, -1, 2, height, width).unbind(2)  # (N, K K, H, W) each
    ys = dy + (rows[:, None] + taps // size - size // 2)
    xs = dx + (columns + taps % size - size // 2)
    grid = torch.stack([(2 * xs + 1) / width - 1, (2 * ys + 1) / height - 1], -1)
    samples = F.grid_sample(x.float(), grid.flatten(1, 2), align_corners=False)
    samples = samples.reshape(batch, -1, height, width).to(x.dtype)
    return F.conv2d(samples, weight.flatten(1)[..., None, None])
