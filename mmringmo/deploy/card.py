"""What `predict` must know of a model besides its network: `model.json` of an exported folder."""

import operator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mmringmo.errors import UserError
from mmringmo.files import read_versioned, write_json
from mmringmo.manifest import Bands
from mmringmo.tasks import TASKS, Task

FORMAT_VERSION = 1
CARD, GRAPH, WEIGHTS = 'model.json', 'model.onnx', 'model.safetensors'


@dataclass
class Card:
    task: str
    classes: list[str]
    palette: list[list[int]]
    bands: Bands
    tile: int  # the side of the tiles or, for a classifier, of the images that it was trained on
    overlap: int = 0
    # The bands that `prepare` chose, and how many the files had that it chose them from.
    chosen_bands: list[int] | str | None = None
    source_bands: list[int] = field(default_factory=list)
    nms_iou: float | None = None
    max_boxes: int | None = None  # of one tile
    model: dict[str, Any] = field(default_factory=dict)  # the config that the weights belong to
    trained_on: list[str] = field(default_factory=list)  # digests, by which `test` knows them
    export: dict[str, Any] = field(default_factory=dict)  # how it was made, and its checks

    @property
    def kind(self) -> Task:
        return TASKS[self.task]

    def is_consistent(self) -> bool:
        bands = self.bands
        return bool(
            self.kind.output
            and np.shape(self.palette) == (len(self.classes), 3)
            and len(bands.mean) == len(bands.std) == bands.count
            and np.dtype(bands.dtype).kind in 'uif'
            and 0 <= operator.index(self.overlap) < operator.index(self.tile)
        )

    def save(self, folder: Path) -> None:
        write_json(folder / CARD, {'format_version': FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> 'Card':
        path = folder / CARD
        if not path.is_file():
            raise UserError(f'{folder} has no {CARD}: name a checkpoint, or a folder from `export`')
        return read_versioned(path, FORMAT_VERSION, cls._parse, 'export')

    @classmethod
    def _parse(cls, fields: dict[str, Any]) -> 'Card':
        fields['bands'] = Bands(**fields['bands'])
        card = cls(**fields)
        if not card.is_consistent():
            raise ValueError('its entries do not belong together')
        return card
