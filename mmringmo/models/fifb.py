"""The high-low frequency information fusion block (FIFB): the paper's equations 1-6."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmringmo.models.layers import LayerNorm, Linear
from mmringmo.ops.high_frequency import add_high_frequency
from mmringmo.ops.tokenwise import in_chunks
from mmringmo.ops.window_attention import window_attention

# Whether the 1x1 and the 3x3 convolutions are depthwise.
HF_BRANCHES = {'depthwise': (True, True), 'separable': (False, True), 'dense': (False, False)}


class WindowAttention(nn.Module):
    def __init__(
        self, channels: int, heads: int, window: int, shift: int, fused: bool | None = None
    ) -> None:
        super().__init__()
        self.window, self.shift, self.fused = window, shift, fused
        self.qkv = Linear(channels, 3 * channels)
        self.proj = Linear(channels, channels)
        self.relative_position_bias_table = nn.Parameter(torch.empty((2 * window - 1) ** 2, heads))
        nn.init.trunc_normal_(self.relative_position_bias_table, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        qkv, table = self.qkv(x), self.relative_position_bias_table
        x = window_attention(qkv, self.qkv.bias, table, self.window, self.shift, self.fused)
        return self.proj(x)


class MLP(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fc1 = Linear(channels, 4 * channels)
        self.fc2 = Linear(4 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return in_chunks(lambda part: self.fc2(F.gelu(self.fc1(part))), x, self.fc1.out_features)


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
        self.mlp = MLP(channels)
        self.hf = HighFrequencyBranch(channels, hf_branch, fused) if hf_branch else None

    def forward(self, x: Tensor) -> Tensor:
        low = x + self._drop(self.attn(self.norm1(x)))  # (1)
        low = low + self._drop(self.mlp(self.norm2(low)))  # (2)
        return low if self.hf is None else self.hf(x, onto=low)  # (3)-(6)

    def _drop(self, x: Tensor) -> Tensor:
        """Stochastic depth: drop the branch for whole images."""
        if not self.training or not self.drop_path:
            return x
        return x * F.dropout(x.new_ones(len(x), 1, 1, 1), self.drop_path)
