"""Upright and rotated boxes as polygons, and their overlaps. Needs no torch."""

from typing import NamedTuple

import numpy as np
import shapely

_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class Detections(NamedTuple):
    corners: np.ndarray  # (N, 4, 2)
    scores: np.ndarray  # (N,)
    labels: np.ndarray  # (N,)

    def take(self, index: np.ndarray) -> 'Detections':
        return Detections(*(field[index] for field in self))


def corners_of(boxes: np.ndarray) -> np.ndarray:
    """(N, 4, 2) from rows of (x1, y1, x2, y2), (cx, cy, width, height, radians) or four corners."""
    boxes = np.asarray(boxes, np.float64)
    if boxes.shape[-1] == 4:
        boxes = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]]
    elif boxes.shape[-1] == 5:
        cos, sin = np.cos(boxes[:, 4]), np.sin(boxes[:, 4])
        rotation = np.stack([cos, sin, -sin, cos], -1).reshape(-1, 2, 2)
        boxes = boxes[:, None, :2] + (_SIGNS * boxes[:, None, 2:4] / 2) @ rotation
    return boxes.reshape(-1, 4, 2)


def polygons_of(corners: np.ndarray) -> np.ndarray:
    """Shapely polygons. Corners that are listed out of order give their convex hull."""
    polygons = shapely.polygons(corners)
    crossed = ~shapely.is_valid(polygons)
    polygons[crossed] = shapely.convex_hull(polygons[crossed])
    return polygons


def overlapping_pairs(
    first: np.ndarray,
    first_labels: np.ndarray,
    second: np.ndarray,
    second_labels: np.ndarray,
    min_iou: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Indices and IoU of the pairs of polygons with equal labels and at least `min_iou` (> 0)."""
    i, j = shapely.STRtree(second).query(first)
    same = first_labels[i] == second_labels[j]
    i, j = i[same], j[same]
    kept, iou = agreeing(first[i], second[j], min_iou)
    return i[kept], j[kept], iou


def agreeing(
    first: np.ndarray, second: np.ndarray, min_iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each k for which `first[k]` and `second[k]` have at least `min_iou` (> 0), and its IoU."""
    # Intersecting polygons is the slow step, so bound the result by their extents first.
    a, b = shapely.bounds(first), shapely.bounds(second)
    areas = np.stack([shapely.area(first), shapely.area(second)])
    extent = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).prod(1)
    most, total = np.minimum(extent, areas.min(0)), areas.sum(0)
    near = np.flatnonzero((most > 0) & (most >= 0.999 * min_iou * (total - most)))

    shared = shapely.area(shapely.intersection(first[near], second[near]))
    iou = shared / (total[near] - shared)
    keep = iou >= min_iou
    return near[keep], iou[keep]
