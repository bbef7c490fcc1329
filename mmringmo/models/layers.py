"""PyTorch's layers, computed by `ops.tokenwise`."""

from torch import Tensor, nn

from mmringmo.ops.tokenwise import layer_norm, linear


class Linear(nn.Linear):
    """It starts as Swin's linear layers do."""

    def reset_parameters(self) -> None:
        nn.init.trunc_normal_(self.weight, std=0.02)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.weight, self.bias, self.eps)
