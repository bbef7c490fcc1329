"""Images with a class for each pixel."""

from mmringmo.datasets.prepared import PreparedDataset
from mmringmo.errors import UserError
from mmringmo.manifest import Record
from mmringmo.registry import DATASETS


@DATASETS.register_module()
class MaskDataset(PreparedDataset):
    """A prepared segmentation folder. Masks hold class indices, and 255 for ignored pixels."""

    TASKS = ('segment',)

    def parse_data_info(self, record: Record) -> Record:
        if not record.get('mask'):
            raise UserError(
                f'{self.path(record["image"])} has no mask, so it can be neither trained on nor '
                'scored: choose a labelled split'
            )
        return {
            **super().parse_data_info(record),
            'seg_map_path': self.path(record['mask']),
            'num_classes': len(self.manifest.classes),
        }
