"""Average precision by the PASCAL VOC rules, on polygons in continuous coordinates."""

import numpy as np
import shapely

from mmringmo.evaluation.boxes import Detections, corners_of, overlapping_pairs, polygons_of
from mmringmo.manifest import Record

MIN_IOU = 0.5


def match_scene(found: Detections, scene: Record) -> tuple[np.ndarray, np.ndarray]:
    """Which detections are correct, and which count at all: those of ignored objects do not.

    A detection claims the object of its class that it overlaps most. The first claim, by score,
    is correct, and later ones are false.
    """
    correct, counted = np.zeros(len(found.scores), bool), np.ones(len(found.scores), bool)
    truth = polygons_of(corners_of(scene['boxes']))
    boxes = shapely.polygons(found.corners)  # rectangles, which need no test for crossed edges
    i, j, iou = overlapping_pairs(boxes, found.labels, truth, np.array(scene['labels']), MIN_IOU)
    order = np.lexsort((j, -iou, i, -found.scores[i]))
    best = order[np.diff(np.append(-1, i[order])) != 0]
    i, j = i[best], j[best]
    correct[i[np.unique(j, return_index=True)[1]]] = True
    counted[i[np.array(scene['ignore'], bool)[j]]] = False
    return correct & counted, counted


def average_precision(scores: np.ndarray, correct: np.ndarray, objects: int) -> dict[str, float]:
    """One class's AP by area and by 11 points, and its recall, in percent."""
    hits = np.flatnonzero(correct[np.argsort(-scores, kind='stable')])
    precision = np.arange(1, len(hits) + 1) / (hits + 1)
    # best[k] is the highest precision with more than k objects found.
    best = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
    # In integers: 3 objects of 10 reach a recall of 0.3, though 3 * 0.1 > 0.3 in floats.
    needed = -(-np.arange(11) * objects // 10)
    return {
        'AP50': 100 * float(best.sum()) / objects,
        'AP50_11pt': 100 * float(best[np.clip(needed - 1, 0, len(hits))].mean()),
        'recall': 100 * len(hits) / objects,
    }
