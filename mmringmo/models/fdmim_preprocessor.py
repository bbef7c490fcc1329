"""Normalising and corrupting a batch on the training device."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mmringmo.errors import UserError
from mmringmo.manifest import IMAGENET_MEAN, IMAGENET_STD
from mmringmo.ops.corruption import Corruption
from mmringmo.ops.normalise import normalise
from mmringmo.seeds import own_generator


class FDMIMPreprocessor(BaseDataPreprocessor):
    """Gives `inputs`, `targets` and `masks`. Samples from `FDMIMMask` are only stacked."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        corruption: Corruption,
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
        bgr_to_rgb: bool = True,
    ) -> None:
        super().__init__(non_blocking=True)
        self.corrupt = corruption
        self.bgr_to_rgb = bgr_to_rgb
        self.register_buffer('mean', torch.tensor(mean, dtype=torch.float32), persistent=False)
        self.register_buffer('std', torch.tensor(std, dtype=torch.float32), persistent=False)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        samples = data.get('data_samples')
        inputs = self._batch(data['inputs'])
        if samples and 'mask' in samples[0]:
            if 'target' not in samples[0]:
                raise UserError("follow FDMIMMask with PackInputs(algorithm_keys=['target'])")
            targets = self._batch([s.target for s in samples]).permute(0, 3, 1, 2)
            masks = self._batch([s.mask for s in samples])[:, None]
        else:
            targets = normalise(inputs, self.mean, self.std, self.bgr_to_rgb)
            if training:
                generator = own_generator(int(torch.randint(2**31, ())), targets.device)
                inputs, masks = self.corrupt(targets, generator)
            else:
                inputs, masks = self._corrupt_repeatably(targets, samples)
        return {'inputs': inputs, 'data_samples': samples, 'targets': targets, 'masks': masks}

    def _batch(self, items: Any) -> Tensor:
        if not isinstance(items, Tensor):
            items = torch.stack([torch.as_tensor(item) for item in items])
        return self.cast_data(items)

    def _corrupt_repeatably(self, targets: Tensor, samples: Any) -> tuple[Tensor, Tensor]:
        """A scored image always gets the same mask, whatever the batch and the device."""
        seeds = [s.get('sample_idx', 0) for s in samples] if samples else range(len(targets))
        pairs = [
            self.corrupt(target[None], torch.Generator().manual_seed(int(seed)))
            for target, seed in zip(targets.cpu(), seeds, strict=True)
        ]
        inputs, masks = (self.cast_data(torch.cat(parts)) for parts in zip(*pairs, strict=True))
        return inputs, masks
