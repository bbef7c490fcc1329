"""The transform that reads images into a pipeline."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform

from mmringmo.rasters import read_image
from mmringmo.registry import TRANSFORMS


def read_for_pipeline(path: str) -> np.ndarray:
    """(H, W, C) pixels: three bands reversed, as BGR is OpenMMLab's order; others as stored."""
    pixels = read_image(path)
    if pixels.shape[2] == 3:
        pixels = pixels[..., ::-1]
    # OpenCV resizes few other types.
    return np.ascontiguousarray(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32)


@TRANSFORMS.register_module()
class LoadRaster(BaseTransform):
    """`LoadImageFromFile` for any depth and number of bands. Three bands arrive as BGR."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        results['img'] = image = read_for_pipeline(results['img_path'])
        results['img_shape'] = results['ori_shape'] = image.shape[:2]
        return results
