"""mmdet's preprocessor, for any number of bands."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models import DetDataPreprocessor

from mmringmo.registry import MODELS

# On a CPU in bf16, torch 2.11 returns uninitialised memory as the weight gradient of a 3x3
# convolution of stride 2 over a map one column wide. The neck has one on its stride-64 map.
MIN_TRAINING_WIDTH = 96


@MODELS.register_module()
class DetectionPreprocessor(DetDataPreprocessor):
    """Takes one `mean` and `std` for each band, where the stock class takes one or three."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], **kwargs: Any) -> None:
        super().__init__(mean=mean[:1], std=std[:1], **kwargs)
        self.mean, self.std = (torch.tensor(v).float().view(-1, 1, 1) for v in (mean, std))

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        data = super().forward(data, training)
        if training and (short := MIN_TRAINING_WIDTH - data['inputs'].shape[-1]) > 0:
            data['inputs'] = F.pad(data['inputs'], (0, short), value=self.pad_value)
        return data
