"""A change detection head after DiFormer (Chang et al., 2023), built from its abstract alone."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from torch import Tensor, nn

from mmringmo.errors import UserError
from mmringmo.models.fifb import FIFB
from mmringmo.registry import MODELS


@MODELS.register_module()
class DiFormerHead(BaseDecodeHead):
    """Per level a 3x3 convolution and Swin blocks, then top-down fusion by 1x1 convolutions.

    Args:
        in_channels: The widths of the difference maps, finest first. Each level keeps its width.
        num_heads: The attention heads of each level.
        depth: The Swin blocks of each level.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        num_heads: Sequence[int],
        depth: int = 2,
        window_size: int = 7,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, in_channels[0], input_transform='multiple_select', **kwargs)
        levels = list(zip(in_channels, num_heads, strict=False))
        if len(num_heads) != len(in_channels) or any(width % heads for width, heads in levels):
            raise UserError(f'num_heads={num_heads} must hold one divisor of each of {in_channels}')
        conv = partial(ConvModule, norm_cfg=self.norm_cfg, act_cfg=self.act_cfg)
        self.extract = nn.ModuleList(conv(width, width, 3, padding=1) for width in in_channels)
        self.enhance = nn.ModuleList(
            nn.Sequential(
                *(FIFB(width, heads, window_size, i % 2 == 1, hf_branch=None) for i in range(depth))
            )
            for width, heads in levels
        )
        self.reduce = nn.ModuleList(conv(coarse, fine, 1) for fine, coarse in pairwise(in_channels))
        self.fuse = nn.ModuleList(conv(2 * width, width, 1) for width in in_channels[:-1])

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        levels = zip(self._transform_inputs(inputs), self.extract, self.enhance, strict=True)
        *finer, x = (
            enhance(extract(difference).permute(0, 2, 3, 1).contiguous()).permute(0, 3, 1, 2)
            for difference, extract, enhance in levels
        )
        for fine, reduce, fuse in reversed(list(zip(finer, self.reduce, self.fuse, strict=True))):
            x = F.interpolate(
                reduce(x), fine.shape[2:], mode='bilinear', align_corners=self.align_corners
            )
            x = fuse(torch.cat([fine, x], 1))
        return self.cls_seg(x)
