"""The high-low frequency information fusion block (FIFB): the paper's equations 1-6."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmringmo.models.layers import MLP, LayerNorm, Linear
from mmringmo.ops import traced
from mmringmo.ops.high_frequency import add_high_frequency
from mmringmo.ops.window_attention import window_attention
from mmringmo.ops.window_groups import WindowGroup, by_windows

# Whether the 1x1 and the 3x3 convolutions are depthwise.
HF_BRANCHES = {'depthwise': (True, True), 'separable': (False, True), 'dense': (False, False)}


class WindowAttention(nn.Module):
    def __init__(
        self, channels: int, heads: int, window: int, shift: int, fused: bool | None = None
    ) -> None:
        super().__init__()
        self.window, self.shift, self.fused = window, shift, fused
        self.qkv = Linear(channels, 3 * channels, fused=fused)
        self.proj = Linear(channels, channels, fused=fused)
        self.relative_position_bias_table = nn.Parameter(torch.empty((2 * window - 1) ** 2, heads))
        nn.init.trunc_normal_(self.relative_position_bias_table, std=0.02)

    def forward(self, x: Tensor, norm: LayerNorm, group: WindowGroup | None = None) -> Tensor:
        """MSA(norm(x)), for a map or for the tokens of a `group` of its windows."""
        table = self.relative_position_bias_table
        if torch.jit.is_tracing():
            out = traced.window_attention(norm(x), self.qkv, table, self.window, self.shift)
            return self.proj(out)
        inputs = self.qkv.after(norm, x), self.qkv.bias, table
        if group is not None:
            return self.proj(group.attend(*inputs))
        return self.proj(window_attention(*inputs, self.window, self.shift, self.fused))


class HighFrequencyBranch(nn.Module):
    """The weights of equations 3-6. H starts as zero: Swin weights give Swin's features."""

    def __init__(self, channels: int, reading: str, fused: bool | None = None) -> None:
        super().__init__()
        self.fused = fused
        half = channels // 2
        groups1, groups3 = (half if depthwise else 1 for depthwise in HF_BRANCHES[reading])
        self.conv1 = nn.Conv2d(half, half, 1, groups=groups1, bias=False)
        self.conv3 = nn.Conv2d(half, half, 3, padding=1, groups=groups3, bias=False)
        self.pool_conv = nn.Conv2d(half, half, 1, groups=groups1)
        if groups1 == half:
            nn.init.ones_(self.conv1.weight)
        for parameter in (self.conv3.weight, *self.pool_conv.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, onto: Tensor) -> Tensor:
        weights = self.conv1.weight, self.conv3.weight, self.pool_conv.weight
        return add_high_frequency(onto, x, *weights, cast(Tensor, self.pool_conv.bias), self.fused)


class FIFB(nn.Module):
    """(N, H, W, C) -> the same. With `hf_branch=None` it is a Swin block."""

    def __init__(
        self,
        channels: int,
        heads: int,
        window: int = 7,
        shifted: bool = False,
        hf_branch: str | None = 'depthwise',
        drop_path: float = 0.0,
        fused: bool | None = None,
    ) -> None:
        super().__init__()
        self.drop_path = drop_path
        self.norm1 = LayerNorm(channels)
        self.attn = WindowAttention(channels, heads, window, window // 2 if shifted else 0, fused)
        self.norm2 = LayerNorm(channels)
        self.mlp = MLP(channels, fused)
        self.hf = HighFrequencyBranch(channels, hf_branch, fused) if hf_branch else None

    def forward(self, x: Tensor) -> Tensor:
        def low_frequency(f: Tensor, group: WindowGroup | None = None) -> Tensor:
            low = self._add(f, self.attn(f, self.norm1, group))  # (1)
            return self._add(low, self.mlp(low, self.norm2))  # (2)

        fused = False if self._drops() else self.attn.fused  # a group of windows mixes images
        low = by_windows(low_frequency, x, self.attn.window, self.attn.shift, fused)
        return low if self.hf is None else self.hf(x, onto=low)  # (3)-(6)

    def _drops(self) -> bool:
        return self.training and self.drop_path > 0

    def _add(self, x: Tensor, branch: Tensor) -> Tensor:
        """`x + branch`. Stochastic depth drops the branch for whole images."""
        if not self._drops():
            return x + branch
        return torch.addcmul(x, branch, F.dropout(branch.new_ones(len(x), 1, 1, 1), self.drop_path))
