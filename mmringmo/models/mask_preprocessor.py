"""From a pipeline's images and masks to a normalised batch."""

from collections.abc import Sequence
from typing import Any

import torch
from mmseg.models import SegDataPreProcessor
from torch import Tensor

from mmringmo.errors import UserError
from mmringmo.registry import MODELS


@MODELS.register_module()
class MaskPreprocessor(SegDataPreProcessor):
    """mmseg's preprocessor for any number of bands and dates, with a colour jitter for any depth.

    Args:
        mean, std: One value for each band of one date, in the order that the encoder sees.
        bgr_to_rgb: Reverse each date's bands, if it has three.
        dates: How many images are stacked along the bands.
        size_divisor: Batches are padded to a multiple of it, which keeps the stages aligned.
        jitter: In training, each date is scaled by up to 1 +- this and shifted by up to this many
            standard deviations; each of its bands then again by a quarter as much.
    """

    def __init__(
        self,
        mean: Sequence[float],
        std: Sequence[float],
        bgr_to_rgb: bool = True,
        dates: int = 1,
        size_divisor: int = 32,
        jitter: float = 0.0,
    ) -> None:
        super().__init__(size_divisor=size_divisor, test_cfg={'size_divisor': size_divisor})
        if len(mean) != len(std) or min(std) <= 0:
            raise UserError(f'std={std} must hold one positive value for each of mean={mean}')
        self.bands, self.dates, self.jitter = len(mean), dates, jitter
        self.reverse = bgr_to_rgb and self.bands == 3
        # The stock constructor takes one or three values only.
        self._enable_normalize = True
        for name, values in (('mean', mean), ('std', std)):
            stacked = torch.tensor(values, dtype=torch.float32).repeat(dates)
            self.register_buffer(name, stacked.view(-1, 1, 1), persistent=False)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        images = [self._in_file_order(image) for image in self.cast_data(data['inputs'])]
        batch = super().forward({**data, 'inputs': images}, training)
        if training and self.jitter:
            batch['inputs'] = self._jittered(batch['inputs'])
        return batch

    def _in_file_order(self, image: Tensor) -> Tensor:
        if len(image) != self.dates * self.bands:
            raise UserError(
                f'the model takes {self.dates} date(s) of {self.bands} band(s), but the input has '
                f'{len(image)} in all: pass `--data DIR`, which sets the bands from the data'
            )
        return image.unflatten(0, (self.dates, 3)).flip(1).flatten(0, 1) if self.reverse else image

    def _jittered(self, x: Tensor) -> Tensor:
        def noise(bands: int) -> Tensor:
            return x.new_empty(2, len(x), self.dates, bands).uniform_(-self.jitter, self.jitter)

        gain, shift = (noise(1) + noise(self.bands) / 4).view(2, len(x), -1, 1, 1)
        return torch.addcmul(shift, x, 1 + gain)
