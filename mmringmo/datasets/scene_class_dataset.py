"""Scene classification data."""

from typing import Any

from mmringmo.datasets.prepared import PreparedDataset
from mmringmo.manifest import Record, index_path, read_index
from mmringmo.registry import DATASETS
from mmringmo.splits import split_per_class


@DATASETS.register_module()
class SceneClassDataset(PreparedDataset):
    """Images with one class each.

    Args:
        resplit: `dict(ratio=..., seed=...)` to draw another training and test split from the same
            images, as `prepare` would with these values. Give both datasets the same.
    """

    TASKS = ('classify',)

    def __init__(self, *args: Any, resplit: dict[str, Any] | None = None, **kwargs: Any) -> None:
        self.resplit = resplit
        super().__init__(*args, **kwargs)

    def load_records(self) -> list[Record]:
        if not self.resplit or self.role == 'val':
            return super().load_records()
        splits = self.manifest.roles['train'] + self.manifest.roles['test']
        records = [r for name in splits for r in read_index(index_path(self.data_root, name))]
        records.sort(key=lambda record: record['scene'])
        labels, digests = ([record[key] for record in records] for key in ('label', 'digest'))
        trains = split_per_class(labels, digests, self.resplit['ratio'], self.resplit['seed'])
        return [r for r, t in zip(records, trains, strict=True) if t == (self.role == 'train')]

    def parse_data_info(self, record: Record) -> Record:
        return {**super().parse_data_info(record), 'gt_label': record['label']}
