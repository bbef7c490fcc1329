"""mmdet's preprocessor, for any number of bands."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import DetDataPreprocessor

from mmringmo.registry import MODELS


@MODELS.register_module()
class DetectionPreprocessor(DetDataPreprocessor):
    """Takes one `mean` and `std` for each band, where the stock class takes one or three."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], **kwargs: Any) -> None:
        super().__init__(mean=mean[:1], std=std[:1], **kwargs)
        self.mean, self.std = (torch.tensor(v).float().view(-1, 1, 1) for v in (mean, std))
