"""The transform that reads a mask into a pipeline, and checks it."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform

from mmringmo.errors import UserError
from mmringmo.manifest import IGNORE
from mmringmo.rasters import read_image
from mmringmo.registry import TRANSFORMS


@TRANSFORMS.register_module()
class LoadMask(BaseTransform):
    """mmseg's `LoadAnnotations` for prepared masks. Values are checked and never shifted."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        path, classes = results['seg_map_path'], results['num_classes']
        mask, shape = read_image(path), (*results['ori_shape'], 1)
        if mask.shape != shape or mask.dtype != np.uint8:
            raise UserError(
                f'{path} holds {mask.dtype} of (height, width, bands) {mask.shape}, but its image '
                f'needs uint8 of {shape}: run `prepare` again'
            )
        stray = (mask >= classes) & (mask != IGNORE)
        if stray.any():
            raise UserError(
                f'{path} holds the value {mask[stray][0]}, but the classes are 0 to {classes - 1} '
                f'({IGNORE} is ignored): run `prepare` again'
            )
        results['gt_seg_map'] = mask[..., 0]
        results['seg_fields'] = ['gt_seg_map']
        return results
