"""Synthetic rotated objects and detections, with the indexes of a prepared FAIR1M folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmringmo.evaluation.boxes import corners_of
from mmringmo.manifest import Manifest, Split, index_path, write_index
from mmringmo.prepare.classes import FAIR1M
from mmringmo.prepare.kinds import KINDS
from mmringmo.tiling import tile_grid

CLASSES = list(FAIR1M)
SPLIT = 'val'
_FAIR1M = KINDS['fair1m']
_PITCH = 32  # objects stand on a grid, so that they are close but never overlap
_PER_MEGAPIXEL = 16  # the median number of objects; a few scenes have hundreds


@dataclass
class Boxes:
    boxes: np.ndarray  # (N, 5) as (cx, cy, width, height, radians)
    labels: np.ndarray
    scores: np.ndarray


@dataclass
class Found:
    objects: list[Boxes]  # by scene
    tiles: dict[str, Boxes]  # by the name that mmrotate's splitter gives a tile


def write_detections(root: Path, scenes: int, side: int, labelled: bool) -> Found:
    """Write the indexes. Return the objects, and what a fair detector finds of them in each tile.

    In a `labelled` folder each object is found under three classes, of which the right one tends
    to score highest. Otherwise each is found once in every tile that holds its centre.
    """
    rng, found = np.random.default_rng(0), Found([], {})
    wholes, records = [], []
    for number in range(scenes):
        name, objects = str(number), _objects(rng, side)
        found.objects.append(objects)
        corners = corners_of(objects.boxes).reshape(-1, 8).round(4).tolist()
        whole = dict(boxes=corners, labels=objects.labels.tolist(), ignore=[False] * len(corners))
        whole = whole if labelled else {key: [] for key in whole}
        wholes.append(dict(scene=name, name=name, width=side, height=side, **whole))
        for x, y, width, height, _ in tile_grid(side, side, _FAIR1M.tile, _FAIR1M.overlap):
            image = f'{name}__{width}__{x}___{y}'
            boxes = objects.boxes - (x, y, 0, 0, 0)
            seen = ((boxes[:, :2] >= 0) & (boxes[:, :2] < width)).all(1)
            found.tiles[image] = _detect(rng, boxes[seen], objects.labels[seen], 1 + 2 * labelled)
            tile = dict(image=image, scene=name, offset=[x, y], width=width, height=height)
            records.append(tile | whole)
    write_index(index_path(root, SPLIT), records)
    write_index(index_path(root, SPLIT, scenes=True), wholes)
    splits = {SPLIT: Split(scenes, {}, len(records), labelled)}
    roles = dict(train=[], val=[], test=[SPLIT])
    Manifest('fair1m', 'detect-rotated', CLASSES, splits, roles).save(root)
    return found


def _objects(rng: np.random.Generator, side: int) -> Boxes:
    """A scene has objects of a few classes only."""
    columns = side // _PITCH
    count = min(int(_PER_MEGAPIXEL * (side / 1e3) ** 2 * rng.lognormal(0, 1.1)) + 1, columns**2)
    cells = np.divmod(rng.choice(columns**2, count, replace=False), columns)
    shapes = rng.uniform((18, 8, -np.pi / 2), (28, 14, np.pi / 2), (count, 3))
    boxes = np.column_stack([_PITCH * (np.stack(cells, 1) + 0.5), shapes])
    return Boxes(boxes, rng.choice(rng.choice(len(CLASSES), 4), count), np.ones(count))


def _detect(rng: np.random.Generator, boxes: np.ndarray, labels: np.ndarray, guesses: int) -> Boxes:
    rank = np.tile(np.arange(guesses), len(boxes))
    boxes = boxes.repeat(guesses, 0) + rng.normal(0, (1, 1, 1, 1, 0.05), (len(rank), 5))
    labels = (labels.repeat(guesses) + rank) % len(CLASSES)
    scores = rng.uniform(0.1, 1, len(rank)) / (1 + rank)
    return Boxes(boxes.astype(np.float32), labels, scores.astype(np.float32))
