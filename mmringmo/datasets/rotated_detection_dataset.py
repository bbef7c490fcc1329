"""Prepared tiles with rotated boxes."""

from mmringmo.datasets.detection_dataset import DetectionDataset
from mmringmo.registry import DATASETS


@DATASETS.register_module()
class RotatedDetectionDataset(DetectionDataset):
    """Each box is four corners: read it with `LoadAnnotations(box_type='qbox')`."""

    TASKS = ('detect-rotated',)
