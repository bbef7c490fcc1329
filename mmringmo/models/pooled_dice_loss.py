"""A Dice loss that counts pixels as the scores do."""

import torch
from torch import Tensor, nn

from mmringmo.manifest import IGNORE
from mmringmo.registry import MODELS


@MODELS.register_module()
class PooledDiceLoss(nn.Module):
    """1 - the mean soft F1 of the classes in a batch, each pooled over the batch's pixels.

    mmseg's `DiceLoss` pools the classes instead, so that rare ones gain nothing, and it counts
    ignored pixels as errors.
    """

    loss_name = 'loss_dice'

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(
        self,
        logits: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        ignore_index: int = IGNORE,
    ) -> Tensor:
        """(N, classes, H, W) logits against (N, H, W) indices, with optional pixel weights."""
        counted = target != ignore_index
        counted = (counted if weight is None else counted * weight)[:, None]
        classes = torch.arange(logits.shape[1], device=logits.device)[:, None, None]
        truth = target[:, None] == classes
        predicted = logits.float().softmax(1) * counted

        pixels = (0, 2, 3)
        area = (truth * counted).sum(pixels)
        f1 = 2 * (predicted * truth).sum(pixels) / (predicted.sum(pixels) + area).clamp(min=1e-6)
        present = area > 0
        return self.loss_weight * ((1 - f1) * present).sum() / present.sum().clamp(min=1)
