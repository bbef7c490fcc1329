"""The geometric augmentation of images with masks."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from mmringmo.errors import UserError
from mmringmo.manifest import IGNORE
from mmringmo.registry import TRANSFORMS

TRIES = 10


@TRANSFORMS.register_module()
class RandomView(BaseTransform):
    """A random zoom, crop and one of the square's eight flips and turns, for any number of bands.

    It crops before it resizes, so its cost does not grow with the image. The zoom is relative to
    the image's own resolution, which is the resolution it is scored at.

    Args:
        size: The view's side. A smaller image gives a smaller view, which the batch pads.
        zoom: The least and the greatest magnification; drawn uniformly in its logarithm.
        cat_max_ratio: Draw again, up to ten times, while one class fills more than this share.
    """

    def __init__(
        self, size: int, zoom: tuple[float, float] = (1.0, 1.0), cat_max_ratio: float = 1.0
    ) -> None:
        if not isinstance(size, int) or size < 1 or not 0 < zoom[0] <= zoom[1]:
            raise UserError(
                f'RandomView needs a whole size above 0 and 0 < zoom[0] <= zoom[1], '
                f'not size={size} and zoom={zoom}'
            )
        self.size, self.zoom, self.cat_max_ratio = size, zoom, cat_max_ratio

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        zoom = np.exp(np.random.uniform(*np.log(self.zoom)))
        side = max(round(self.size / zoom), 1)
        window = self._window(results['gt_seg_map'], side)
        image, mask = results['img'][window], results['gt_seg_map'][window]
        if side != self.size:
            height, width = (max(round(n * self.size / side), 1) for n in mask.shape)
            image = cv2.resize(image, (width, height)).reshape(height, width, -1)
            # Plain INTER_NEAREST would shift the mask against the image by up to half a pixel.
            mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)

        down, right = np.random.choice((1, -1), 2)
        image, mask = image[::down, ::right], mask[::down, ::right]
        if np.random.randint(2):
            image, mask = image.swapaxes(0, 1), mask.T
        results.update(img=image.copy(), gt_seg_map=mask.copy(), img_shape=mask.shape)
        return results

    def _window(self, mask: np.ndarray, side: int) -> tuple[slice, slice]:
        spare = np.maximum(np.array(mask.shape) - side, 0)
        for _ in range(TRIES):
            top, left = np.random.randint(spare + 1)
            window = np.s_[top : top + side, left : left + side]
            if self.cat_max_ratio >= 1 or not spare.any() or self._is_mixed(mask[window]):
                break
        return window

    def _is_mixed(self, mask: np.ndarray) -> bool:
        counts = np.bincount(mask[::4, ::4].ravel())[:IGNORE]  # a sample is enough for a share
        return counts.max() < self.cat_max_ratio * counts.sum()
