"""Non-maximum suppression of upright or rotated boxes. Needs no torch."""

import numpy as np
import shapely

from mmringmo.evaluation.boxes import Detections, agreeing


def suppress(found: Detections, iou: float, limit: int) -> Detections:
    """The best `limit` boxes that no better one of their class overlaps by `iou`, best first.
    Boxes without an area are dropped."""
    found = found.take(np.flatnonzero(np.isfinite(found.corners).all((1, 2))))
    found = found.take(np.argsort(-found.scores, kind='stable'))
    polygons = shapely.polygons(found.corners)
    tree, waiting = shapely.STRtree(polygons), shapely.area(polygons) > 0
    kept: list[int] = []
    for i in range(len(polygons)):
        if len(kept) == limit:
            break
        if waiting[i]:
            kept.append(i)
            waiting[i] = False
            near = tree.query(polygons[i])
            near = near[waiting[near] & (found.labels[near] == found.labels[i])]
            if len(near):
                same, _ = agreeing(polygons[np.full_like(near, i)], polygons[near], iou)
                waiting[near[same]] = False
    return found.take(np.array(kept, int))
