"""Two dates of one place, with a mask of what changed."""

from mmringmo.datasets.mask_dataset import MaskDataset
from mmringmo.manifest import Record
from mmringmo.registry import DATASETS


@DATASETS.register_module()
class PairDataset(MaskDataset):
    """A prepared change detection folder. Masks hold 0 (unchanged), 1 (changed) and 255."""

    TASKS = ('change',)

    def parse_data_info(self, record: Record) -> Record:
        return {**super().parse_data_info(record), 'img_path2': self.path(record['image2'])}
