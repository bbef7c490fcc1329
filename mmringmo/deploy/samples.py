"""The user's images that INT8 is calibrated on, and how well two models agree on them."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from mmringmo.deploy.card import Card
from mmringmo.deploy.runtime import Runtime
from mmringmo.errors import UserError
from mmringmo.evaluation.boxes import overlapping_pairs, polygons_of
from mmringmo.files import StrPath
from mmringmo.prepare.folder import is_prepared
from mmringmo.scenes.blend import strongest
from mmringmo.scenes.inputs import open_scenes
from mmringmo.scenes.options import Options
from mmringmo.scenes.reading import read_pieces

MAX_PIXELS, MAX_TILES = 2**22, 64


def sample_tiles(images: Sequence[StrPath], card: Card, options: Options) -> list[np.ndarray]:
    """Tiles with data, drawn from all over the images."""
    tiles: list[np.ndarray] = []
    with open_scenes(_dates(images, card), card, options) as scenes:
        places = [(i, tile) for i, scene in enumerate(scenes) for tile in scene.tiles()]
        area = np.mean([tile.width * tile.height for _, tile in places])
        wanted = int(np.clip(MAX_PIXELS // area, 1, MAX_TILES))
        order = np.random.default_rng(0).permutation(len(places)).tolist()
        while order and len(tiles) < wanted:  # again, for those that turn out to be empty
            drawn, order = sorted(order[: wanted - len(tiles)]), order[wanted - len(tiles) :]
            for i, group in groupby((places[k] for k in drawn), lambda place: place[0]):
                for piece in read_pieces(scenes[i], card.bands, options, [t for _, t in group]):
                    if piece.fault:
                        raise piece.fault
                    tiles += [] if piece.pixels is None else [piece.pixels]
    if not tiles:
        raise UserError(f'{images[0]} holds nothing but missing data')
    return tiles


def _dates(images: Sequence[StrPath], card: Card) -> Sequence[StrPath]:
    """A prepared folder stands for its training images, and one with A and B for those."""
    root, dates = Path(images[0]), card.kind.dates
    if len(images) == 1 and is_prepared(root):
        return [root / name / 'train' for name in ('images', 'images2')[:dates]]
    if len(images) < dates and (root / 'A').is_dir():
        return [root / 'A', root / 'B']
    return images


def agreement(first: Runtime, second: Runtime, tiles: Sequence[np.ndarray]) -> dict[str, Any]:
    """The percentage of images, pixels or boxes on which they agree; None if there are none."""
    unit, count = _COUNTS[str(first.card.kind.output)]
    outputs = ([run(tile[None], Options.threshold)[0] for run in (first, second)] for tile in tiles)
    same, total = np.sum([count(*pair) for pair in outputs], 0).tolist()
    percent = round(100 * same / total, 2) if total else None
    return {'tiles': len(tiles), 'unit': unit, 'compared': total, 'agreement': percent}


def _same_class(first: np.ndarray, second: np.ndarray) -> tuple[int, int]:
    return int(first.argmax() == second.argmax()), 1


def _same_pixels(first: np.ndarray, second: np.ndarray) -> tuple[int, int]:
    same = strongest(first) == strongest(second)
    return int(same.sum()), same.size


def _same_boxes(first: Any, second: Any) -> tuple[int, int]:
    """The boxes of either that the other has too, at an IoU of 0.5."""
    a, b = polygons_of(first.corners), polygons_of(second.corners)
    i, j, _ = overlapping_pairs(a, first.labels, b, second.labels, 0.5)
    return len(set(i)) + len(set(j)), len(a) + len(b)


_COUNTS = {
    'classes': ('images', _same_class),
    'mask': ('pixels', _same_pixels),
    'boxes': ('boxes', _same_boxes),
}
