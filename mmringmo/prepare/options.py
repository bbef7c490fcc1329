"""What a user can choose. None stands for the kind's default."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmringmo.errors import UserError
from mmringmo.files import StrPath

MISSING_LABELS = ('error', 'skip', 'empty')
MIN_TILE = 32  # the encoder's stride


@dataclass(frozen=True)
class Options:
    seed: int = 0
    train_ratio: float | None = None
    val_ratio: float | None = None
    tile: int | None = None
    overlap: int | None = None
    classes: Sequence[str] | None = None
    legend: StrPath | Mapping[str, Any] | None = None
    bands: Sequence[int] | str | None = None  # numbers from 1; for Potsdam, a name
    labels: str | None = None
    missing_labels: str | None = None
    exclude: Sequence[str] | None = None

    def __post_init__(self) -> None:
        train, val = self.train_ratio, self.val_ratio
        if not 0 <= self.seed < 2**32:
            raise UserError(f'--seed must be from 0 to {2**32 - 1}, not {self.seed}')
        if train is not None and not 0 < train <= 1:
            raise UserError(f'--train-ratio must be above 0 and at most 1, not {train}')
        if val is not None and not 0 <= val < 1:
            raise UserError(f'--val-ratio must be from 0 to below 1, not {val}')
        if self.tile and self.tile < MIN_TILE:
            raise UserError(f'--tile must be 0 (no tiles) or at least {MIN_TILE}, not {self.tile}')
        if self.missing_labels not in (None, *MISSING_LABELS):
            raise UserError(
                f'--missing-labels must be one of {MISSING_LABELS}, not {self.missing_labels!r}'
            )
        for name in ('classes', 'exclude'):
            if isinstance(getattr(self, name), str):
                raise UserError(f'{name} must be a list of names, not {getattr(self, name)!r}')


def flag(option: str) -> str:
    return '--' + option.replace('_', '-')
