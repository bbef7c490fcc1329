"""What the datasets of all tasks share: reading a folder that `prepare` wrote."""

import hashlib
import os
from functools import cached_property
from typing import Any

from mmengine.dataset import BaseDataset

from mmringmo.errors import UserError
from mmringmo.manifest import Manifest, Record, index_path, read_index


class PreparedDataset(BaseDataset):
    """Samples of a prepared folder. A subclass names its `TASKS` and extends `parse_data_info`.

    Args:
        data_root: The folder that holds `dataset.json`.
        role: 'train', 'val' or 'test'. The folder's protocol says which splits play that role.
        split: A split to read whatever its role, such as an unlabelled one for a submission.
    """

    TASKS: tuple[str, ...] = ()  # its own task first, then others whose data it can read

    def __init__(
        self, data_root: str, role: str = 'train', split: str | None = None, **kwargs: Any
    ) -> None:
        self.manifest = manifest = Manifest.load(data_root)
        if manifest.task not in self.TASKS:
            raise UserError(
                f'{data_root} was prepared for the task {manifest.task!r}, '
                f'but this config is for {self.TASKS[0]!r}'
            )
        self.role = role
        self.splits = [split] if split else manifest.roles.get(role, [])
        if not self.splits or not set(self.splits) <= set(manifest.splits):
            raise UserError(
                f'{data_root} has no {split or role} data; its splits, which `test --split` '
                f'takes, are {list(manifest.splits)}'
            )
        metainfo = {
            'classes': tuple(manifest.classes),
            'palette': [tuple(colour) for colour in manifest.palette],
        }
        super().__init__(data_root=str(data_root), metainfo=metainfo, **kwargs)
        # For the metrics. Given as an argument, a path would be read as a list file.
        self._metainfo.update(data_root=str(data_root), splits=self.splits)

    @cached_property
    def scene_marks(self) -> list[str]:
        """A digest of each source image's name and first tile, by which a test knows it again."""
        marks = []
        for scene, image in {r['scene']: r['image'] for r in self.load_records()[::-1]}.items():
            with open(self.path(image), 'rb') as file:
                file.seek(os.fstat(file.fileno()).st_size // 2)
                content = ascii((scene, file.tell())).encode() + file.read(1024)
            marks.append(hashlib.sha256(content).hexdigest()[:16])
        return sorted(marks)

    def load_records(self) -> list[Record]:
        return [r for name in self.splits for r in read_index(index_path(self.data_root, name))]

    def load_data_list(self) -> list[Record]:
        return [self.parse_data_info(record) for record in self.load_records()]

    def parse_data_info(self, record: Record) -> Record:
        return {'img_path': self.path(record['image'])}

    def path(self, relative: str) -> str:
        return os.path.join(self.data_root, relative)
