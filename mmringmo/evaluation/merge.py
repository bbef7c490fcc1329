"""From the detections of overlapping tiles to those of their scene. Needs no torch."""

from collections.abc import Sequence

import numpy as np
import shapely

from mmringmo.evaluation.boxes import Detections, agreeing, polygons_of

# A box may be cut if it ends within this many pixels, plus this share of its size, of a border.
MARGIN_PIXELS = 4.0
MARGIN_SHARE = 0.05
SAME_OBJECT = 0.3  # the least IoU of two tiles' boxes, within the area that both tiles see


def merge_tiles(
    tiles: Sequence[Detections], windows: Sequence[Sequence[float]], rotated: bool
) -> Detections:
    """Each object once, in scene coordinates, by falling score.

    1. A box that its tile's border cuts is dropped if another tile sees all round it.
    2. Boxes of one class from different tiles are grouped if they agree where both tiles see them.
       Boxes of one tile are never grouped: the detector has already kept them apart.
    3. A group gives its best uncut box. If all its boxes are cut, they are joined into one.

    Args:
        tiles: What the detector found in each tile, after NMS, in the tile's coordinates.
        windows: The (x, y, width, height) of each tile in the scene.
        rotated: Whether a box round fragments is the smallest rotated or upright one.
    """
    frames = np.array(windows, np.float64)
    frames[:, 2:] += frames[:, :2]
    tile = np.repeat(np.arange(len(tiles)), [len(part.scores) for part in tiles])
    corners, scores, labels = (np.concatenate(field) for field in zip(*tiles, strict=True))
    found = Detections(corners + frames[tile, None, :2], scores, labels)
    if len(tiles) > 1 and len(tile):
        cut, seen_better = _cut_boxes(found.corners, tile, frames)
        found, tile, cut = found.take(~seen_better), tile[~seen_better], cut[~seen_better]
        found = _one_of_each(found, _group(found, tile, frames), cut, frames[tile], rotated)
    return found.take(np.argsort(-found.scores, kind='stable'))


def _cut_boxes(
    corners: np.ndarray, tile: np.ndarray, frames: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which boxes reach a border of their tile, and which of those lie well within another."""
    low, high = corners.min(1), corners.max(1)
    margin = MARGIN_PIXELS + MARGIN_SHARE * (high - low)
    # The scene's own edges cut nothing.
    scene = frames[:, :2].min(0), frames[:, 2:].max(0)
    low, high = np.clip(low - margin, *scene), np.clip(high + margin, *scene)
    cut = ((low < frames[tile, :2]) | (high > frames[tile, 2:])).any(1)
    reach = shapely.box(*low[cut].T, *high[cut].T)
    held, _ = shapely.STRtree(shapely.box(*frames.T)).query(reach, predicate='covered_by')
    seen_better = np.zeros_like(cut)
    seen_better[np.flatnonzero(cut)[held]] = True
    return cut, seen_better


def _group(found: Detections, tile: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """A group number for each box. The pairs that agree best are joined first."""
    group, tile_of = list(range(len(tile))), tile.tolist()
    members: dict[int, list[int]] = {}
    for _, i, j in sorted(_matches(found, tile, frames), reverse=True):
        first, second = (members.get(group[k], [k]) for k in (i, j))
        if {tile_of[k] for k in first}.isdisjoint(tile_of[k] for k in second):
            members.pop(group[j], None)
            members[group[i]] = first + second
            for k in second:
                group[k] = group[i]
    return np.array(group, int)


def _matches(
    found: Detections, tile: np.ndarray, frames: np.ndarray
) -> list[tuple[float, int, int]]:
    """(IoU, box, box) for each pair of boxes from two tiles that may be one object."""
    polygons = polygons_of(found.corners)
    i, j = pairs = shapely.STRtree(polygons).query(polygons)
    pairs = pairs[:, (tile[i] < tile[j]) & (found.labels[i] == found.labels[j])]
    # The corners of the area that both tiles see.
    low, high = frames[tile[pairs], :2].max(0), frames[tile[pairs], 2:].min(0)
    shared = (low < high).all(1)
    pairs, low, high = pairs[:, shared], low[shared], high[shared]

    views, corners = polygons[pairs], found.corners[pairs]
    side, k = np.nonzero(((corners.min(2) < low) | (corners.max(2) > high)).any(2))
    views[side, k] = shapely.intersection(views[side, k], shapely.box(*low[k].T, *high[k].T))
    kept, iou = agreeing(views[0], views[1], SAME_OBJECT)
    return list(zip(iou.tolist(), *pairs[:, kept].tolist(), strict=True))


def _one_of_each(
    found: Detections, group: np.ndarray, cut: np.ndarray, frames: np.ndarray, rotated: bool
) -> Detections:
    """`frames` holds the tile of each box."""
    order = np.lexsort((-found.scores, cut, group))
    _, starts, counts = np.unique(group[order], return_index=True, return_counts=True)
    merged = found.take(order[starts])
    for k in np.flatnonzero(cut[order[starts]] & (counts > 1)):
        members = order[starts[k] : starts[k] + counts[k]]
        merged.corners[k] = _join(found.corners[members], frames[members], rotated)
    return merged


def _join(corners: np.ndarray, frames: np.ndarray, rotated: bool) -> np.ndarray:
    """One box for the fragments of an object, each seen in its own frame."""
    boxes, tiles = polygons_of(corners), shapely.box(*frames.T)
    # The box round a fragment overshoots the object, so keep only what no tile denies.
    seen = shapely.union_all(shapely.intersection(boxes, tiles))
    shape = seen.difference(shapely.union_all(shapely.difference(tiles, boxes)))
    if shape.area == 0:
        return corners[0]
    envelope = shapely.oriented_envelope(shape) if rotated else shape.envelope
    # A rotated box can reach beyond its tile, and may already be the best fit.
    options = np.concatenate([corners, shapely.get_coordinates(envelope)[None, :4]])
    boxes = polygons_of(options)
    shared = shapely.area(shapely.intersection(boxes, shape))
    return options[np.argmax(shared / (shapely.area(boxes) + shape.area - shared))]
