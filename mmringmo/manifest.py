"""`dataset.json` and the indexes beside it: what `prepare` writes and the datasets read."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mmringmo.errors import UserError
from mmringmo.files import StrPath, atomic, read_versioned, write_json

FORMAT_VERSION = 1
MANIFEST = 'dataset.json'
IGNORE = 255  # the mask value of pixels that are neither trained on nor scored

# What the ImageNet weights expect of 8-bit RGB.
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)

Record = dict[str, Any]


@dataclass
class Bands:
    """The stored bands in file order, and the scaling `(value - mean) / std` of each."""

    count: int = 3
    dtype: str = 'uint8'
    mean: list[float] = field(default_factory=lambda: list(IMAGENET_MEAN))
    std: list[float] = field(default_factory=lambda: list(IMAGENET_STD))


@dataclass
class Split:
    images: int  # source images
    per_class: dict[str, int]  # source images, objects or pixels, counted before tiling
    samples: int  # records in the split's index
    labelled: bool = True


@dataclass
class Manifest:
    kind: str
    task: str
    classes: list[str]
    splits: dict[str, Split]
    # The protocol: the splits to 'train' on, to choose checkpoints on ('val') and to 'test' on.
    roles: dict[str, list[str]]
    bands: Bands = field(default_factory=Bands)
    palette: list[list[int]] = field(default_factory=list)
    # How the data falls short of the full benchmark, a sentence each.
    partial: list[str] = field(default_factory=list)
    # The choices that a score depends on: tile size, seed, label type and so on.
    settings: dict[str, Any] = field(default_factory=dict)
    # Of the options and the source's files: tells whether preparing again would change anything.
    fingerprint: str = ''

    def holds_out(self, splits: Iterable[str]) -> bool:
        """Whether none of `splits` is trained on."""
        return set(splits).isdisjoint(self.roles['train'])

    def save(self, root: StrPath) -> None:
        write_json(Path(root, MANIFEST), {'format_version': FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, root: StrPath) -> 'Manifest':
        path = Path(root, MANIFEST)
        if not path.is_file():
            raise UserError(
                f'{path} does not exist: make it with `python -m mmringmo prepare KIND SRC OUT`, '
                'then pass `--data OUT`'
            )
        return read_versioned(path, FORMAT_VERSION, cls._parse, 'prepare')

    @classmethod
    def _parse(cls, fields: dict[str, Any]) -> 'Manifest':
        fields['bands'] = Bands(**fields['bands'])
        fields['splits'] = {name: Split(**s) for name, s in fields['splits'].items()}
        return cls(**fields)


def index_path(root: StrPath, split: str, *, scenes: bool = False) -> Path:
    """A split's samples or, with `scenes`, the objects of its whole images before tiling."""
    return Path(root, f'{split}.scenes.jsonl' if scenes else f'{split}.jsonl')


def write_index(path: StrPath, records: Iterable[Record]) -> None:
    with atomic(path) as partial, partial.open('w', encoding='utf-8') as file:
        file.writelines(json.dumps(record, allow_nan=False) + '\n' for record in records)


def read_index(path: StrPath) -> list[Record]:
    try:
        with open(path, encoding='utf-8-sig') as file:
            return [json.loads(line) for line in file if line.strip()]
    except (OSError, ValueError) as error:
        raise UserError(f'{path} cannot be read ({error}): run `prepare` again') from error
