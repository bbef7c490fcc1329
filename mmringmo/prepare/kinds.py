"""What differs between the kinds of source."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from mmringmo.prepare import classes
from mmringmo.prepare.options import Options
from mmringmo.prepare.readers.change import read_levir_cd, read_pairs
from mmringmo.prepare.readers.coco import read_coco
from mmringmo.prepare.readers.detection import read_dior, read_dota, read_fair1m, read_voc
from mmringmo.prepare.readers.folders import read_benchmark, read_folders, read_unlabelled
from mmringmo.prepare.readers.segmentation import read_isaid, read_masks, read_potsdam
from mmringmo.prepare.scenes import Listing
from mmringmo.prepare.source import Source


@dataclass(frozen=True)
class Kind:
    task: str
    read: Callable[[Source, Options], Listing]
    options: str  # those that it takes besides `seed` and `exclude`
    tile: int = 0
    overlap: int = 0
    train_ratio: float = 0.8  # where the source has no split
    val_ratio: float = 0
    # A benchmark's images: in each split, or in 'all' if it has no official split.
    expected: Mapping[str, int] = field(default_factory=dict)
    crops: int = 1  # per image, in the copies that come already cut
    roles: Mapping[str, list[str]] = field(default_factory=dict)


_TILED = 'tile overlap missing_labels'
_OWN = f'{_TILED} train_ratio val_ratio bands'
_own = partial(Kind, train_ratio=0.7, val_ratio=0.1)


def _scenes(known: tuple[str, ...], images: int, ratio: float) -> Kind:
    read = partial(read_benchmark, known=known)
    return Kind('classify', read, 'train_ratio', train_ratio=ratio, expected={'all': images})


KINDS = {
    'ucm': _scenes(classes.UCM, 2100, 0.8),
    'aid': _scenes(classes.AID, 10000, 0.5),
    'resisc45': _scenes(classes.RESISC45, 31500, 0.2),
    'dior': Kind(
        'detect',
        read_dior,
        _TILED,
        expected={'train': 5862, 'val': 5863, 'test': 11738},
        roles={'train': ['train', 'val'], 'val': [], 'test': ['test']},
    ),
    'fair1m': Kind(
        'detect-rotated', read_fair1m, _TILED, 1024, 200, expected={'train': 16488, 'val': 8287}
    ),
    'isaid': Kind('segment', read_isaid, _TILED, 896, 384, expected={'train': 1411, 'val': 458}),
    'potsdam': Kind(
        'segment', read_potsdam, f'{_TILED} bands labels', 512, expected={'train': 24, 'test': 14}
    ),
    'levir-cd': Kind(
        'change',
        read_levir_cd,
        _TILED,
        256,
        expected={'train': 445, 'val': 64, 'test': 128},
        crops=16,
    ),
    'unlabelled': Kind(
        'pretrain', read_unlabelled, 'tile overlap train_ratio bands', 448, train_ratio=0.95
    ),
    'folders': Kind('classify', read_folders, 'train_ratio val_ratio bands classes'),
    'voc': _own('detect', read_voc, f'{_OWN} classes', 1024, 200),
    'coco': _own('detect', read_coco, f'{_OWN} classes', 1024, 200),
    'dota': _own('detect-rotated', read_dota, f'{_OWN} classes', 1024, 200),
    'masks': _own('segment', read_masks, f'{_OWN} classes legend', 512),
    'pairs': _own('change', read_pairs, f'{_OWN} legend', 256),
}
