"""Frequency-domain masked image modelling (FD-MIM)."""

from typing import Any

import torch.nn.functional as F
from mmengine.model import BaseModel
from mmengine.registry import MODELS as ANY_MODELS
from mmengine.structures import BaseDataElement
from torch import Tensor, nn

from mmringmo.errors import UserError
from mmringmo.models.fdmim_preprocessor import FDMIMPreprocessor
from mmringmo.models.ringmo_lite import PATCH
from mmringmo.ops.corruption import Corruption
from mmringmo.registry import MODELS


@MODELS.register_module()
class FDMIM(BaseModel):
    """Learns to restore the pixels that `Corruption` zeroed.

    Args:
        backbone: The config of a `RingMoLite`. Its last output is decoded.
        corruption: Arguments of `Corruption`, for samples that `FDMIMMask` has not corrupted.
        data_preprocessor: `mean`, `std` and `bgr_to_rgb`, for the same samples.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        corruption: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        corrupt = Corruption(**(corruption or {}))
        super().__init__(FDMIMPreprocessor(corrupt, **(data_preprocessor or {})), init_cfg)
        self.backbone = ANY_MODELS.build(backbone)
        stage = self.backbone.out_indices[-1]
        self.stride = PATCH * 2**stage
        outputs = self.backbone.in_channels * self.stride**2
        self.decoder = nn.Conv2d(self.backbone.num_features[stage], outputs, 1)
        # Starting near the mean colour spares the first steps from unlearning noise.
        nn.init.trunc_normal_(self.decoder.weight, std=1e-3)
        nn.init.zeros_(self.decoder.get_parameter('bias'))

    def reconstruct(self, corrupted: Tensor) -> Tensor:
        height, width = corrupted.shape[-2:]
        pixels = F.pixel_shuffle(self.decoder(self.backbone(corrupted)[-1]), self.stride)
        return pixels[..., :height, :width].float()

    def forward(
        self,
        inputs: Tensor,
        data_samples: list[BaseDataElement] | None = None,
        mode: str = 'tensor',
        targets: Tensor | None = None,
        masks: Tensor | None = None,
    ) -> Any:
        restored = self.reconstruct(inputs)
        if mode == 'tensor':
            return restored
        if targets is None or masks is None or mode not in ('loss', 'predict'):
            raise UserError(f"mode={mode!r} must be 'loss' or 'predict', after data_preprocessor")
        errors = _masked_l1(restored, targets, masks)
        if mode == 'loss':
            return {'loss': errors.mean()}

        fields = {
            'original': targets,
            'corrupted': inputs,
            'reconstructed': restored.where(masks, targets),  # only zeroed pixels are trained
            'l1': errors,
            'l1_unrestored': _masked_l1(inputs, targets, masks),
        }
        samples = data_samples or [BaseDataElement() for _ in inputs]
        for i, sample in enumerate(samples):
            sample.set_data({name: batch[i] for name, batch in fields.items()})
        return samples


def _masked_l1(images: Tensor, targets: Tensor, masks: Tensor) -> Tensor:
    """(N,) mean absolute errors over the masked pixels."""
    errors = (images - targets).abs().mean(1, keepdim=True)
    return (errors * masks).sum((1, 2, 3)) / masks.sum((1, 2, 3))
