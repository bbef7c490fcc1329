"""What `predict` may be told. This module imports nothing heavy, for the sake of `--help`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mmringmo.errors import UserError

MIN_TILE, MAX_TILE = 32, 4096
VECTOR_FORMATS = {'geojson': 'GeoJSON', 'gpkg': 'GPKG'}


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the model."""

    tile: int | None = None
    overlap: int | None = None
    batch_size: int | None = None
    bands: Sequence[int] | None = None  # the input's, counted from 1, in the model's order
    scale: float | None = None  # the model sees value * scale + offset
    offset: float | None = None
    threshold: float = 0.3  # the least score of a box
    polygons: bool = False
    vector: str = 'geojson'
    overwrite: bool = False

    def __post_init__(self) -> None:
        bands, numbers = self.bands, (self.scale or 0, self.offset or 0)
        rules = {
            f'--tile must be from {MIN_TILE} to {MAX_TILE}, not {self.tile}': (
                self.tile is None or MIN_TILE <= self.tile <= MAX_TILE
            ),
            f'--batch-size must be at least 1, not {self.batch_size}': (
                self.batch_size is None or self.batch_size >= 1
            ),
            f'--bands takes band numbers from 1, such as 3,2,1, not {bands!r}': (
                bands is None or (not isinstance(bands, str) and min(bands or [0]) >= 1)
            ),
            '--scale and --offset must be finite, and --scale not 0': (
                self.scale != 0 and all(map(math.isfinite, numbers))
            ),
            f'--threshold must be from 0 to 1, not {self.threshold}': 0 <= self.threshold <= 1,
            f'--vector is one of {", ".join(VECTOR_FORMATS)}, not {self.vector!r}': (
                self.vector in VECTOR_FORMATS
            ),
        }
        for message, holds in rules.items():
            if not holds:
                raise UserError(message)

    @property
    def rescales(self) -> bool:
        return self.scale is not None or self.offset is not None
