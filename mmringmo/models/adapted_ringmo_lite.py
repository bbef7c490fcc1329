"""The encoder in the shape of another backbone, for heads that cannot be rewired."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from mmringmo.errors import UserError
from mmringmo.models.ringmo_lite import PATCH, RingMoLite
from mmringmo.registry import MODELS


@MODELS.register_module()
class AdaptedRingMoLite(RingMoLite):
    """Returns one (N, channels, ceil(H / stride), ceil(W / stride)) map for each pair of
    `out_channels` and `out_strides`.

    A map is the sum of the stage nearest to its stride and of all deeper ones, each through a 1x1
    convolution and resized. The other arguments are those of `RingMoLite`, but for `out_indices`.
    """

    def __init__(
        self,
        out_channels: Sequence[int],
        out_strides: Sequence[int],
        depths: Sequence[int] = (2, 2, 6, 2),
        **kwargs: Any,
    ) -> None:
        if len(out_channels) != len(out_strides) or min([*out_channels, *out_strides] or [0]) < 1:
            raise UserError(
                f'out_channels={out_channels} and out_strides={out_strides} must each hold one '
                'positive number for every output'
            )
        stages = len(depths)
        firsts = [min(max((s // PATCH).bit_length() - 1, 0), stages - 1) for s in out_strides]
        super().__init__(depths=depths, out_indices=range(min(firsts), stages), **kwargs)
        self.out_strides = tuple(out_strides)
        self.adapters = nn.ModuleList(
            nn.ModuleList(nn.Conv2d(width, channels, 1) for width in self.num_features[first:])
            for channels, first in zip(out_channels, firsts, strict=True)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        maps, outputs = super().forward(x), []
        for stride, convs in zip(self.out_strides, self.adapters, strict=True):
            size = [-(-side // stride) for side in x.shape[-2:]]
            layers = list(convs.children())
            pairs = zip(layers, maps[-len(layers) :], strict=True)
            first, *deeper = (_resize(conv(stage), size) for conv, stage in pairs)
            outputs.append(sum(deeper, first))
        return tuple(outputs)


def _resize(x: Tensor, size: list[int]) -> Tensor:
    shrinks = size[0] < x.shape[-2] or size[1] < x.shape[-1]
    return F.interpolate(x, size, mode='area' if shrinks else 'bilinear')
