"""The transform that reads both dates into a pipeline."""

from typing import Any

import numpy as np

from mmringmo.datasets.load_raster import LoadRaster, read_for_pipeline
from mmringmo.errors import UserError
from mmringmo.registry import TRANSFORMS


@TRANSFORMS.register_module()
class LoadPair(LoadRaster):
    """Stack the dates as one (H, W, 2 bands) image, so that every transform moves both alike."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        first, second = super().transform(results)['img'], read_for_pipeline(results['img_path2'])
        if first.shape != second.shape:
            raise UserError(
                f'{results["img_path2"]} has (height, width, bands) {second.shape}, but its first '
                f'date {results["img_path"]} has {first.shape}: run `prepare` again'
            )
        results['img'] = np.concatenate([first, second], axis=2)
        return results
