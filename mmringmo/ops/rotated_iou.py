"""The IoU of rotated boxes: differentiable, in plain PyTorch, on any device."""

import torch
from torch import Tensor

# An edge that moves along an axis by less than this share of its length is parallel to the other.
_PARALLEL = 1e-5


def rotated_iou(boxes: Tensor, others: Tensor) -> Tensor:
    """(..., 5) and (..., 5) as (cx, cy, width, height, radians) -> (...), in fp32 or better.

    Each box is taken into the frame of its partner, and its outline is clamped to that upright
    rectangle. The clamped outline encloses exactly the intersection. Nothing tests whether edges
    cross, so the result is continuous where they coincide.
    """
    dtype = torch.promote_types(boxes.dtype, torch.float32)
    boxes, others = torch.broadcast_tensors(boxes.to(dtype), others.to(dtype))
    signs = boxes.new_tensor([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    centre = _rotate(boxes[..., None, :2] - others[..., None, :2], -others[..., 4:])
    corners = centre + _rotate(signs * boxes[..., None, 2:4] / 2, boxes[..., 4:] - others[..., 4:])
    edges = corners.roll(-1, -2) - corners  # (..., 4, 2)
    half = others[..., None, 2:4] / 2

    # The clamped edge bends where the edge meets one of the four lines through the partner's sides.
    moves = edges.abs() > _PARALLEL * edges.abs().amax(-1, keepdim=True).clamp(min=1e-6)
    steps = torch.where(moves, edges, 1)
    bends = [torch.where(moves, (side - corners) / steps, 0) for side in (-half, half)]
    bends.append(torch.zeros_like(corners[..., :1]))
    along = torch.cat(bends, -1).clamp(0, 1).sort(-1).values  # (..., 4, 5)
    outline = (corners[..., None, :] + along[..., None] * edges[..., None, :]).flatten(-3, -2)
    outline = outline.clamp(-half, half)

    x, y = (outline - outline[..., :1, :].detach()).unbind(-1)
    intersection = ((x * y.roll(-1, -1) - y * x.roll(-1, -1)).sum(-1) / 2).clamp(min=0)
    union = boxes[..., 2] * boxes[..., 3] + others[..., 2] * others[..., 3] - intersection
    return intersection / torch.where(union > 0, union, 1)


def _rotate(points: Tensor, angle: Tensor) -> Tensor:
    """(..., K, 2) by (..., 1). Autocast would run a matrix product in half precision."""
    x, y = points.unbind(-1)
    cos, sin = angle.cos(), angle.sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos], -1)
