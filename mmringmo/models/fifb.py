"""The high-low frequency information fusion block (FIFB): the paper's equations 1-6."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmringmo.ops.window_attention import window_attention

# Whether the 1x1 and the 3x3 convolutions are depthwise.
HF_BRANCHES = {'depthwise': (True, True), 'separable': (False, True), 'dense': (False, False)}


class WindowAttention(nn.Module):
    def __init__(self, channels: int, heads: int, window: int, shift: int) -> None:
        super().__init__()
        self.window, self.shift = window, shift
        self.qkv = nn.Linear(channels, 3 * channels)
        self.proj = nn.Linear(channels, channels)
        self.relative_position_bias_table = nn.Parameter(torch.empty((2 * window - 1) ** 2, heads))
        nn.init.trunc_normal_(self.relative_position_bias_table, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        table = self.relative_position_bias_table
        return self.proj(
            window_attention(self.qkv(x), self.qkv.bias, table, self.window, self.shift)
        )


class MLP(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(channels, 4 * channels)
        self.fc2 = nn.Linear(4 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(x)))


class HighFrequencyBranch(nn.Module):
    """Equations 3-5. It starts as zero, so that Swin weights give Swin's features."""

    def __init__(self, channels: int, reading: str) -> None:
        super().__init__()
        half = channels // 2
        groups1, groups3 = (half if depthwise else 1 for depthwise in HF_BRANCHES[reading])
        self.conv1 = nn.Conv2d(half, half, 1, groups=groups1, bias=False)
        self.conv3 = nn.Conv2d(half, half, 3, padding=1, groups=groups3, bias=False)
        self.pool_conv = nn.Conv2d(half, half, 1, groups=groups1)
        if groups1 == half:
            nn.init.ones_(self.conv1.weight)
        for parameter in (self.conv3.weight, *self.pool_conv.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        f1, f2 = (half.contiguous().permute(0, 3, 1, 2) for half in x.chunk(2, -1))
        f1 = self.conv3(self.conv1(f1))  # (3)
        f2 = self.pool_conv(F.max_pool2d(f2, 3, stride=1, padding=1))  # (4)
        return torch.cat([f1, f2], 1).permute(0, 2, 3, 1)  # (5)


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
    ) -> None:
        super().__init__()
        self.drop_path = drop_path
        self.norm1 = nn.LayerNorm(channels)
        self.attn = WindowAttention(channels, heads, window, window // 2 if shifted else 0)
        self.norm2 = nn.LayerNorm(channels)
        self.mlp = MLP(channels)
        self.hf = HighFrequencyBranch(channels, hf_branch) if hf_branch else None
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.trunc_normal_(module.weight, std=0.02)
                nn.init.zeros_(module.bias)

    def forward(self, x: Tensor) -> Tensor:
        low = x + self._drop(self.attn(self.norm1(x)))  # (1)
        low = low + self._drop(self.mlp(self.norm2(low)))  # (2)
        return low if self.hf is None else low + self.hf(x)  # (6)

    def _drop(self, x: Tensor) -> Tensor:
        """Stochastic depth: drop the branch for whole images."""
        if not self.training or not self.drop_path:
            return x
        return x * F.dropout(x.new_ones(len(x), 1, 1, 1), self.drop_path)
