"""Random objects, and what a perfect detector finds of them in a tile."""

import numpy as np
import shapely
from shapely import affinity

from mmringmo.evaluation.boxes import Detections


def corners(polygons):
    return np.array([p.exterior.coords[:4] for p in polygons]).reshape(-1, 4, 2)


def iou(a, b):
    shared = a.intersection(b).area
    return shared / (a.area + b.area - shared)


def random_objects(rng, width, height, rotated, tries=60, longest=150):
    """Rectangles within the scene. Some are longer than a tile, and some overlap a little."""
    objects = []
    for _ in range(tries):
        x, y = rng.uniform(0, [width, height])
        sides = rng.permutation(
            [np.exp(rng.uniform(np.log(6), np.log(longest))), rng.uniform(6, 20)]
        )
        box = shapely.box(x, y, x + sides[0], y + sides[1])
        box = affinity.rotate(box, rng.uniform(0, 180)) if rotated else box
        apart = all(box.intersection(o).area < 0.2 * min(box.area, o.area) for o in objects)
        if apart and shapely.box(0, 0, width, height).covers(box):
            objects.append(box)
    return objects


def seen_in(window, objects, labels, rotated, clip=True):
    """Every object that shows in the tile: the box round its visible part, or its whole box."""
    x, y, width, height = window
    parts = shapely.intersection(objects, shapely.box(x, y, x + width, y + height))
    seen = shapely.area(parts) > 0.01
    envelope = shapely.oriented_envelope if rotated else shapely.envelope
    boxes = envelope(parts[seen]) if clip else np.array(objects)[seen]
    return Detections(corners(boxes) - [x, y], np.ones(seen.sum()), np.array(labels)[seen])
