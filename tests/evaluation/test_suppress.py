import numpy as np
import pytest
import torch
from mmcv.ops import batched_nms

from mmringmo.evaluation.boxes import Detections, corners_of
from mmringmo.evaluation.suppress import suppress


@pytest.mark.parametrize('seed', range(5))
@pytest.mark.parametrize(('kind', 'iou'), [('nms', 0.5), ('nms_rotated', 0.1)])
def test_it_keeps_what_mmcv_keeps(kind, iou, seed):
    rng = np.random.default_rng(seed)
    places, sizes = rng.uniform(0, 100, (300, 2)), rng.uniform(10, 40, (300, 2))
    rotated = [places, sizes, rng.uniform(-1.5, 1.5, (300, 1))]
    boxes = np.hstack([places, places + sizes] if kind == 'nms' else rotated).astype(np.float32)
    scores, labels = rng.random(300, np.float32), rng.integers(0, 3, 300)
    tensors = map(torch.from_numpy, (boxes, scores, labels))
    _, kept = batched_nms(*tensors, dict(type=kind, iou_threshold=iou))
    found = Detections(corners_of(boxes), scores, labels)
    assert suppress(found, iou, 1000).scores.tolist() == scores[kept].tolist()
    assert suppress(found, iou, 7).scores.tolist() == scores[kept[:7]].tolist()


def test_boxes_without_area_or_value_are_dropped():
    boxes = corners_of(np.array([[0, 0, 0, 5], [0, 0, np.inf, 5], [0, 0, 5, 5]]))
    found = suppress(Detections(boxes, np.array([0.9, 0.8, 0.7]), np.zeros(3, int)), 0.5, 9)
    assert found.scores.tolist() == [0.7]
