"""Layers on each token by itself, computed by `ops.tokenwise`."""

from torch import Tensor, nn

from mmringmo.ops.tokenwise import kernels_for, layer_norm, linear


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.weight, self.bias, self.eps)


class Linear(nn.Linear):
    """It starts as Swin's linear layers do."""

    def __init__(
        self, inputs: int, outputs: int, bias: bool = True, fused: bool | None = None
    ) -> None:
        super().__init__(inputs, outputs, bias)
        self.fused = fused

    def reset_parameters(self) -> None:
        nn.init.trunc_normal_(self.weight, std=0.02)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, gelu: bool = False) -> Tensor:
        return linear(x, self.weight, self.bias, gelu, self.fused)

    def after(self, norm: LayerNorm, x: Tensor) -> Tensor:
        """`self(norm(x))`."""
        if kernels := kernels_for(self.fused, x):
            return kernels.norm_linear(x, norm.weight, norm.bias, norm.eps, self.weight, self.bias)
        return self(norm(x))


class MLP(nn.Module):
    def __init__(self, channels: int, fused: bool | None = None) -> None:
        super().__init__()
        self.fc1 = Linear(channels, 4 * channels, fused=fused)
        self.fc2 = Linear(4 * channels, channels, fused=fused)

    def forward(self, x: Tensor, norm: LayerNorm) -> Tensor:
        """MLP(norm(x))."""
        if kernels := kernels_for(self.fc2.fused, x):
            return kernels.gelu_linear(self.fc1.after(norm, x), self.fc2.weight, self.fc2.bias)
        return self.fc2(self.fc1(norm(x), gelu=True))
