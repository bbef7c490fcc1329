"""The RingMo-lite encoder."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.dist import is_distributed
from mmengine.model import BaseModule
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mmringmo.errors import UserError
from mmringmo.models.fifb import FIFB, HF_BRANCHES
from mmringmo.models.layers import LayerNorm, Linear
from mmringmo.ops.dispatch import use_cpu_forms, use_kernels
from mmringmo.ops.strips import in_strips
from mmringmo.ops.traced import may_be_nonzero, sides
from mmringmo.registry import MODELS
from mmringmo.weights import load_encoder

PATCH = 4


class PatchEmbed(nn.Module):
    """(N, bands, H, W) -> (N, ceil(H / 4), ceil(W / 4), C)."""

    def __init__(self, bands: int, channels: int, fused: bool | None = None) -> None:
        super().__init__()
        self.fused = fused
        self.proj = nn.Conv2d(bands, channels, PATCH, stride=PATCH)
        self.norm = LayerNorm(channels)

    def forward(self, x: Tensor) -> Tensor:
        height, width = sides(x.shape[-2:])
        if may_be_nonzero(height % PATCH, width % PATCH):
            x = F.pad(x, (0, -width % PATCH, 0, -height % PATCH))
        return in_strips(self._embed, x.permute(0, 2, 3, 1), PATCH, self.fused)

    def _embed(self, pixels: Tensor) -> Tensor:
        if use_cpu_forms(self.fused, pixels):  # the convolution then writes channels last too
            pixels = pixels.contiguous()
        x = self.proj(pixels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        # A GPU's autocast leaves a norm's output in fp32, and with it the whole first stage's sums.
        return self.norm(x).to(x.dtype) if use_kernels(self.fused, x) else self.norm(x)


class PatchMerging(nn.Module):
    """(N, H, W, C) -> (N, ceil(H / 2), ceil(W / 2), 2 C), in the original Swin's channel order."""

    def __init__(self, channels: int, fused: bool | None = None) -> None:
        super().__init__()
        self.norm = LayerNorm(4 * channels)
        self.reduction = Linear(4 * channels, 2 * channels, bias=False, fused=fused)

    def forward(self, x: Tensor) -> Tensor:
        return in_strips(self._merge, x, 2, self.reduction.fused)

    def _merge(self, x: Tensor) -> Tensor:
        height, width = sides(x.shape[1:3])
        if may_be_nonzero(height % 2, width % 2):
            x = F.pad(x, (0, 0, 0, width % 2, 0, height % 2))
        rows, columns, channels = (height + 1) // 2, (width + 1) // 2, self.reduction.in_features
        x = x.reshape(-1, rows, 2, columns, 2, channels // 4).permute(0, 1, 3, 4, 2, 5)
        return self.reduction.after(self.norm, x.reshape(-1, rows, columns, channels))


class Stage(nn.Module):
    """Patch merging (in all stages but the first), then blocks."""

    def __init__(self, merge: nn.Module, blocks: Sequence[FIFB], with_cp: bool) -> None:
        super().__init__()
        self.merge = merge
        self.blocks = nn.ModuleList(blocks)
        self.with_cp = with_cp

    def forward(self, x: Tensor) -> Tensor:
        x = self.merge(x)
        recompute = self.with_cp and torch.is_grad_enabled()
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if recompute else block(x)
        return x


@MODELS.register_module()
class RingMoLite(BaseModule):
    """Swin-T with a high-frequency convolution branch beside every block.

    Takes (N, in_channels, H, W) of any height and width. Returns a tuple with one (N, C, H, W) map
    for each of `out_indices`; stage i has `embed_dims * 2**i` channels at stride `4 * 2**i`.

    Args:
        hf_branch: 'depthwise', 'separable', 'dense', or None for plain Swin.
        drop_path_rate: Stochastic depth of the last block; it rises linearly from 0.
        frozen_stages: -1 freezes nothing, 0 the patch embedding, and n the first n stages too.
        with_cp: Recompute each block in the backward pass, to save memory.
        init_cfg: `dict(type='Pretrained', checkpoint=...)` with a path, a URL or `hf://NAME`.
        fused: False runs the plain reference everywhere. True runs the Triton kernels on a GPU,
            and None does if `ops.dispatch.FUSED_BY_DEFAULT`. Both run the fast forms on a CPU.
    """

    def __init__(
        self,
        in_channels: int = 3,
        embed_dims: int = 96,
        depths: Sequence[int] = (2, 2, 6, 2),
        num_heads: Sequence[int] = (3, 6, 12, 24),
        window_size: int = 7,
        hf_branch: str | None = 'depthwise',
        out_indices: Sequence[int] = (0, 1, 2, 3),
        drop_path_rate: float = 0.1,
        frozen_stages: int = -1,
        with_cp: bool = False,
        init_cfg: dict[str, Any] | list[dict[str, Any]] | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.num_features = [embed_dims * 2**i for i in range(len(depths))]
        _check_arguments(self.num_features, num_heads, hf_branch, out_indices, frozen_stages)
        if window_size < 1:
            raise UserError(f'window_size={window_size} must be at least 1')
        if not 0 <= drop_path_rate <= 1:
            raise UserError(f'drop_path_rate={drop_path_rate} must lie between 0 and 1')
        self.in_channels = in_channels
        self.out_indices = tuple(i % len(depths) for i in out_indices)
        self.frozen_stages = frozen_stages

        self.patch_embed = PatchEmbed(in_channels, embed_dims, fused)
        rates = (drop_path_rate * i / max(sum(depths) - 1, 1) for i in range(sum(depths)))
        self.stages = nn.ModuleList()
        # A stage after the last output would get no gradient, which distributed training refuses.
        for i, channels in enumerate(self.num_features[: max(self.out_indices) + 1]):
            blocks = [
                FIFB(channels, num_heads[i], window_size, j % 2 == 1, hf_branch, next(rates), fused)
                for j in range(depths[i])
            ]
            merge = PatchMerging(channels // 2, fused) if i else nn.Identity()
            self.stages.append(Stage(merge, blocks, with_cp))
        for i in self.out_indices:
            self.add_module(f'norm{i}', LayerNorm(self.num_features[i]))
        for module in self._frozen():
            module.requires_grad_(False).eval()

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        if x.ndim != 4 or x.shape[1] != self.in_channels:
            raise UserError(
                f'the encoder takes (N, {self.in_channels}, H, W) but got {tuple(x.shape)}: '
                "set in_channels to the images' number of bands"
            )
        x = self.patch_embed(x)
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        outputs = [getattr(self, f'norm{i}')(maps[i]) for i in self.out_indices]
        if self.training and len(outputs) > 1 and is_distributed():
            # A neck may skip a map, and distributed training refuses a norm without a gradient.
            norms = [getattr(self, f'norm{i}') for i in self.out_indices]
            zero = 0 * sum(norm.weight[0] + norm.bias[0] for norm in norms)
            outputs = [output + zero for output in outputs]
        return tuple(output.permute(0, 3, 1, 2).contiguous() for output in outputs)

    def init_weights(self) -> None:
        """Load the pretrained weights of `init_cfg`; without any, keep the random start."""
        configs = self.init_cfg if isinstance(self.init_cfg, list) else [self.init_cfg]
        for config in filter(None, configs):
            if config.get('type') != 'Pretrained' or not config.get('checkpoint'):
                raise UserError(
                    f"init_cfg {config} must be None or dict(type='Pretrained', checkpoint=...)"
                )
            load_encoder(self, config['checkpoint'], config.get('prefix'))
        self._is_init = True

    def train(self, mode: bool = True) -> 'RingMoLite':
        super().train(mode)
        for module in self._frozen():
            module.eval()
        return self

    def _frozen(self) -> list[nn.Module]:
        count = self.frozen_stages
        if count < 0:
            return []
        # As in mmdet, a stage's output norm and the merging after it freeze with it.
        norms = [getattr(self, f'norm{i}') for i in self.out_indices if i < count]
        merges = [stage.get_submodule('merge') for stage in self.stages[count : count + 1]]
        return [self.patch_embed, *self.stages[:count], *merges, *norms]


def _check_arguments(
    widths: Sequence[int],
    heads: Sequence[int],
    hf_branch: str | None,
    out_indices: Sequence[int],
    frozen_stages: int,
) -> None:
    stages = len(widths)
    if len(heads) != stages or any(h < 1 or w % h for w, h in zip(widths, heads, strict=True)):
        raise UserError(f'num_heads={heads} must hold one divisor of each stage width {widths}')
    if hf_branch not in (*HF_BRANCHES, None):
        raise UserError(f'hf_branch={hf_branch!r} must be one of {[*HF_BRANCHES, None]}')
    if hf_branch and widths[0] % 2:
        raise UserError(f'embed_dims={widths[0]} must be even: the H-F branch halves the channels')
    if not out_indices or not all(-stages <= i < stages for i in out_indices):
        raise UserError(f'out_indices={out_indices} must name stages from 0 to {stages - 1}')
    if frozen_stages > stages:
        raise UserError(f'frozen_stages={frozen_stages} is more than the {stages} stages')
