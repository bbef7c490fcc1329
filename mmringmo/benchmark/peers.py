"""Each library's Swin-T as a map from images to the last stage's normalised features."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mmringmo.models import RingMoLite

WIDTH, DEPTHS, HEADS = 96, (2, 2, 6, 2), (3, 6, 12, 24)


class Features(nn.Module):
    """(N, 3, H, W) -> (N, C, H / 32, W / 32)."""

    def __init__(self, model: nn.Module, call: Callable[[Any, Tensor], Tensor]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, x: Tensor) -> Tensor:
        return self.call(self.model, x)


def _openmmlab(model: nn.Module, x: Tensor) -> Tensor:
    # Their shift mask is always fp32, so 16-bit weights work only under autocast.
    if x.dtype == torch.float32:
        return model(x)[0]
    with torch.autocast(x.device.type, x.dtype):
        return model(x)[0]


def ours(fused: bool | None) -> Features:
    model = RingMoLite(3, WIDTH, DEPTHS, HEADS, out_indices=(3,), drop_path_rate=0, fused=fused)
    for name, parameter in model.named_parameters():
        if '.hf.' in name:  # at its start the branch adds zero, which would pass any check
            nn.init.normal_(parameter, std=0.1)
    return Features(model, lambda model, x: model(x)[0])


def mmpretrain(size: tuple[int, int]) -> Features:
    from mmpretrain.models import SwinTransformer

    arch = dict(embed_dims=WIDTH, depths=DEPTHS, num_heads=HEADS)
    model = SwinTransformer(arch, size, drop_path_rate=0, pad_small_map=min(size) < 224)
    return Features(model, _openmmlab)


def mmdet(size: tuple[int, int]) -> Features:
    from mmdet.models import SwinTransformer

    model = SwinTransformer(
        embed_dims=WIDTH, depths=DEPTHS, num_heads=HEADS, out_indices=(3,), drop_path_rate=0
    )
    return Features(model, _openmmlab)


def timm(size: tuple[int, int]) -> Features:
    from timm.models.swin_transformer import SwinTransformer

    model = SwinTransformer(
        size, num_classes=0, embed_dim=WIDTH, depths=DEPTHS, num_heads=HEADS, drop_path_rate=0
    )
    return Features(model, lambda model, x: model.forward_features(x).permute(0, 3, 1, 2))


def torchvision(size: tuple[int, int]) -> Features:
    from torchvision.models import SwinTransformer

    model = SwinTransformer([4, 4], WIDTH, [*DEPTHS], [*HEADS], [7, 7], stochastic_depth_prob=0)
    model.avgpool = model.flatten = model.head = nn.Identity()
    return Features(model, lambda model, x: model(x))
