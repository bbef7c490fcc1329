"""A scene's objects: which are sound, and what each tile sees of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from mmringmo.manifest import Record
from mmringmo.prepare.scenes import Objects
from mmringmo.tiling import Tile

WHOLE = 0.7  # a tile that holds this share of an object trains on it


@dataclass
class Boxes:
    boxes: np.ndarray
    labels: np.ndarray
    ignore: np.ndarray

    def record(self) -> Record:
        return {
            'boxes': self.boxes.round(4).tolist(),
            'labels': self.labels.tolist(),
            'ignore': self.ignore.tolist(),
        }


def sound_boxes(
    objects: Objects, classes: Sequence[str], width: int, height: int
) -> tuple[Boxes, dict[tuple[str, str], int]]:
    """The objects with an area in the image, and the number found for each (outcome, reason)."""
    boxes, size = objects.boxes.copy(), np.tile([width, height], objects.boxes.shape[1] // 2)
    past_edge = ((boxes < 0) | (boxes > size)).any(axis=1)
    if boxes.shape[1] == 4:
        flat = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
        boxes = boxes.clip(0, size)
        outside = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
    else:
        corners = boxes.reshape(-1, 4, 2)
        crossed = ~shapely.is_valid(shapely.polygons(corners))
        spokes = corners[crossed] - corners[crossed].mean(axis=1, keepdims=True)
        order = np.arctan2(spokes[..., 1], spokes[..., 0]).argsort(axis=1)
        corners[crossed] = np.take_along_axis(corners[crossed], order[..., None], axis=1)
        shapes = _shapes(boxes)
        flat = shapely.area(shapes) <= 1
        outside = np.zeros(len(boxes), bool)
        outside[past_edge] = _area_in(shapes[past_edge], width, height) == 0

    keep = ~flat & ~outside
    label_of = {name: label for label, name in enumerate(classes)}
    labels = np.array([label_of[name] for name in objects.names], int)
    return Boxes(boxes[keep], labels[keep], np.array(objects.difficult, bool)[keep]), {
        ('dropped', 'objects without an area'): int(flat.sum()),
        ('dropped', 'objects outside their image'): int((outside & ~flat).sum()),
        ('kept', "objects that reach past their image's edge"): int((past_edge & keep).sum()),
    }


def tile_boxes(scene: Boxes, tiles: Sequence[Tile]) -> tuple[list[Boxes], int]:
    """The objects of each tile in its coordinates, and the number that no tile holds `WHOLE`.

    A smaller part of an object is marked `ignore`, except the largest part of one that no tile
    holds: else that object would never be trained on.
    """
    if len(tiles) == 1 or not len(scene.boxes):
        return [scene] * len(tiles), 0
    frames = np.array([(t.x, t.y, t.x + t.width, t.y + t.height) for t in tiles])
    shapes, windows = _shapes(scene.boxes), shapely.box(*frames.T)
    in_tile, which = shapely.STRtree(shapes).query(windows)
    order = np.lexsort((which, in_tile))
    in_tile, which = in_tile[order], which[order]

    bounds, frame = shapely.bounds(shapes)[which], frames[in_tile]
    cut = ((bounds[:, :2] < frame[:, :2]) | (bounds[:, 2:] > frame[:, 2:])).any(axis=1)
    parts = shapes[which]
    parts[cut] = shapely.intersection(parts[cut], windows[in_tile[cut]])
    area, visible = shapely.area(parts), shapely.area(shapes)
    edge = np.unique(which[cut])
    visible[edge] = _area_in(shapes[edge], *frames[-1, 2:])
    whole = area >= WHOLE * visible[which]

    by_size = np.lexsort((-area, which))
    largest = by_size[np.unique(which[by_size], return_index=True)[1]]
    trains = whole.copy()
    trains[largest] = True
    seen = trains | (area >= 1)

    boxes = scene.boxes[which]
    if boxes.shape[1] == 4:
        boxes[cut] = shapely.bounds(parts[cut])
    elif (refit := seen & ~whole).any():
        rings = shapely.get_coordinates(shapely.oriented_envelope(parts[refit]))
        boxes[refit] = rings.reshape(-1, 10)[:, :8]
    boxes -= np.tile(frame[:, :2], boxes.shape[1] // 2)

    ends = np.searchsorted(in_tile[seen], np.arange(1, len(tiles)))
    columns = boxes, scene.labels[which], scene.ignore[which] | ~trains
    pieces = zip(*(np.split(column[seen], ends) for column in columns), strict=True)
    return [Boxes(*piece) for piece in pieces], int((~whole[largest]).sum())


def _shapes(boxes: np.ndarray) -> np.ndarray:
    if boxes.shape[1] == 4:
        return shapely.box(*boxes.T)
    return shapely.convex_hull(shapely.linestrings(boxes.reshape(-1, 4, 2)))


def _area_in(shapes: np.ndarray, width: int, height: int) -> np.ndarray:
    return shapely.area(shapely.intersection(shapes, shapely.box(0, 0, width, height)))
