import math

import numpy as np
import pytest
import shapely
import torch
from shapely import affinity

from mmringmo.ops.rotated_iou import rotated_iou


def polygon(x, y, width, height, angle):
    upright = shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return affinity.rotate(upright, angle, use_radians=True)


def shapely_iou(boxes, others):
    a, b = ([polygon(*box) for box in part.tolist()] for part in (boxes, others))
    shared = shapely.area(shapely.intersection(a, b, grid_size=1e-8))
    return shared / (shapely.area(a) + shapely.area(b) - shared)


def random_boxes(count, seed, centre=0.0):
    low, high = [centre - 15, centre - 15, 1, 1, -4], [centre + 15, centre + 15, 60, 60, 4]
    return torch.tensor(np.random.default_rng(seed).uniform(low, high, (count, 5))).float()


@pytest.mark.parametrize('centre', [0, 900, 20_000])
def test_agrees_with_shapely(centre):
    boxes, others = random_boxes(500, 0, centre), random_boxes(500, 1, centre)
    expected = shapely_iou(boxes, others)
    assert (expected == 0).any() and (expected > 0.5).any()
    np.testing.assert_allclose(rotated_iou(boxes, others), expected, atol=2e-5)


@pytest.mark.parametrize('wobble', [0, 1e-7, 1e-5, 1e-3])
def test_edges_that_coincide_or_nearly_do(wobble):
    rng = np.random.default_rng(0)
    boxes, others = (
        torch.tensor(rng.integers([0, 0, 1, 1, 0], 4, (500, 5)) * [1, 1, 2, 2, math.pi / 2]).float()
        for _ in range(2)
    )
    boxes[:, 4] += wobble
    iou = rotated_iou(boxes.requires_grad_(), others)
    np.testing.assert_allclose(iou.detach(), shapely_iou(boxes, others), atol=5e-5)
    iou.sum().backward()
    assert boxes.grad.abs().max() < 5


def test_a_box_with_itself_and_with_one_that_only_touches():
    boxes = random_boxes(200, 0, 900)
    along = torch.stack([boxes[:, 4].cos(), boxes[:, 4].sin()], 1)
    touching = torch.cat([boxes[:, :2] + boxes[:, 2:3] * along, boxes[:, 2:]], 1)
    turned = boxes[:, [0, 1, 3, 2, 4]] + torch.tensor([0, 0, 0, 0, math.pi / 2])
    for others, expected in ((boxes, 1), (turned, 1), (touching, 0)):
        np.testing.assert_allclose(rotated_iou(boxes, others), expected, atol=5e-5)


def test_gradients_equal_finite_differences():
    pair = [random_boxes(20, seed).double().requires_grad_() for seed in (2, 3)]
    assert torch.autograd.gradcheck(rotated_iou, pair)


@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize('size', [(400, 300), (400, 0), (0, 0)])
def test_finite_in_half_precision_and_without_area(dtype, size):
    box = torch.tensor([[900, 900, *size, 0.3]], dtype=dtype, requires_grad=True)
    with torch.autocast('cpu', torch.bfloat16):
        iou = rotated_iou(box, box.detach())
    iou.backward()
    assert iou.item() == pytest.approx(1 if all(size) else 0, abs=1e-5)
    assert box.grad.isfinite().all()


def test_broadcasts_and_takes_no_boxes():
    boxes, others = random_boxes(3, 0), random_boxes(4, 1)
    table = rotated_iou(boxes[:, None], others[None])
    torch.testing.assert_close(table[1], rotated_iou(boxes[1].expand(4, 5), others))
    assert rotated_iou(boxes[:0], others[:0]).shape == (0,)
