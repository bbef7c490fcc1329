"""The rotated IoU loss without a compiled operator."""

from mmdet.models.losses.utils import weight_reduce_loss
from torch import Tensor, nn

from mmringmo.ops.rotated_iou import rotated_iou
from mmringmo.registry import MODELS


@MODELS.register_module()
class RotatedIoULoss(nn.Module):
    """-log(IoU) of (N, 5) boxes: mmrotate's default loss, whose operator needs a GPU."""

    def __init__(self, loss_weight: float = 1.0, eps: float = 1e-6) -> None:
        super().__init__()
        self.loss_weight, self.eps = loss_weight, eps

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | Tensor | None = None,
    ) -> Tensor:
        """`weight` is (N,). The sum is divided by `avg_factor`, or else by N."""
        losses = -rotated_iou(pred, target).clamp(min=self.eps).log()
        return self.loss_weight * weight_reduce_loss(losses, weight, 'mean', avg_factor)
