"""FD-MIM's corruption as a step of a data pipeline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform

from mmringmo.manifest import IMAGENET_MEAN, IMAGENET_STD
from mmringmo.ops.corruption import Corruption
from mmringmo.ops.normalise import normalise
from mmringmo.registry import TRANSFORMS
from mmringmo.seeds import own_generator


@TRANSFORMS.register_module()
class FDMIMMask(BaseTransform):
    """Normalises the raw `img` into `target`, replaces `img` by its corruption, and adds `mask`.

    `img` and `target` are (H, W, C) float32, and `mask` is (H, W), true at zeroed pixels. Follow it
    with `PackInputs(algorithm_keys=['target'])`. Other arguments are those of `Corruption`.

    Args:
        mean, std: Per band, in RGB order.
        bgr_to_rgb: Whether three bands arrive as BGR, as OpenMMLab's loaders give them.
    """

    def __init__(
        self,
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
        bgr_to_rgb: bool = True,
        **corruption: Any,
    ) -> None:
        self.mean, self.std = (torch.tensor(v, dtype=torch.float32) for v in (mean, std))
        self.bgr_to_rgb = bgr_to_rgb
        self.corrupt = Corruption(**corruption)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        pixels = np.atleast_3d(results['img']).transpose(2, 0, 1)[None].astype(np.float32)
        target = normalise(torch.from_numpy(pixels), self.mean, self.std, self.bgr_to_rgb)
        corrupted, mask = self.corrupt(target, own_generator(np.random.randint(2**31)))
        results['img'] = corrupted[0].permute(1, 2, 0).numpy()
        results['target'] = target[0].permute(1, 2, 0).numpy()
        results['mask'] = mask[0, 0].numpy()
        return results
