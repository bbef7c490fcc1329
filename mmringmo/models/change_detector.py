"""Siamese change detection on mmseg."""

from mmseg.models import EncoderDecoder
from torch import Tensor

from mmringmo.registry import MODELS


@MODELS.register_module()
class ChangeDetector(EncoderDecoder):
    """One encoder for both dates; the head, which may be any of mmseg's, sees |A - B| per level.

    Takes (N, 2 bands, H, W): the first date's bands, then the second's.
    """

    def extract_feat(self, inputs: Tensor) -> list[Tensor]:
        # One pass over a batch twice as large, with each pair's dates next to each other.
        maps = super().extract_feat(
            inputs.reshape(-1, int(inputs.shape[1]) // 2, *inputs.shape[2:])
        )
        dates = (level.reshape(-1, 2, *level.shape[1:]).unbind(1) for level in maps)
        return [(first - second).abs() for first, second in dates]
