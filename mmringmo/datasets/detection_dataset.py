"""Prepared tiles with upright boxes."""

from mmringmo.datasets.prepared import PreparedDataset
from mmringmo.manifest import Record
from mmringmo.registry import DATASETS


@DATASETS.register_module()
class DetectionDataset(PreparedDataset):
    """Gives what mmdet's `LoadAnnotations` reads.

    `filter_cfg=dict(filter_empty_gt=True)` leaves out training tiles with no counted object.
    """

    TASKS = ('detect',)

    def parse_data_info(self, record: Record) -> Record:
        objects = zip(record['boxes'], record['labels'], record['ignore'], strict=True)
        return {
            **super().parse_data_info(record),
            'img_id': record['image'],  # by which the metric finds the tile's place in its scene
            'width': record['width'],
            'height': record['height'],
            'scale_factor': (1.0, 1.0),  # the heads need one, and only `Resize` sets it
            'instances': [
                {'bbox': box, 'bbox_label': label, 'ignore_flag': ignore}
                for box, label, ignore in objects
            ],
        }

    def filter_data(self) -> list[Record]:
        if self.role != 'train' or not (self.filter_cfg or {}).get('filter_empty_gt'):
            return self.data_list
        return [s for s in self.data_list if not all(o['ignore_flag'] for o in s['instances'])]
