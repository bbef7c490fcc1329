"""Batch normalisation that trains at every batch size."""

import torch.nn.functional as F
from torch import Tensor, nn

from mmringmo.registry import MODELS


@MODELS.register_module()
class AnyBatchNorm(nn.BatchNorm2d):
    """`BatchNorm2d`, with the running statistics where a batch has one value per channel.

    One image gives such a batch after DeepLab's global pooling, and `BatchNorm2d` refuses it.
    """

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.numel() == self.num_features:
            return F.batch_norm(
                x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
            )
        return super().forward(x)
