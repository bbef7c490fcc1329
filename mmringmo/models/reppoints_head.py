"""mmdet's RepPoints head, for any device, precision and batch size."""

from typing import Any

import torch
from mmdet.models import dense_heads
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmringmo.models.dense_points import by_point, class_scores, points_of
from mmringmo.models.float32_head import Float32Head
from mmringmo.ops.deform_conv import deform_conv
from mmringmo.registry import MODELS


class DeformConv(nn.Module):
    """Stands in for mmcv's `DeformConv2d`, with the same checkpoint key."""

    def __init__(self, weight: nn.Parameter) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, x: Tensor, offset: Tensor) -> Tensor:
        return deform_conv(x, offset, self.weight)


@MODELS.register_module()
class RepPointsHead(Float32Head, dense_heads.RepPointsHead):
    """The stock head's arguments, weights and losses. Ignored boxes are not background."""

    def _init_layers(self) -> None:
        super()._init_layers()
        for name in ('reppoints_cls_conv', 'reppoints_pts_refine_conv'):
            setattr(self, name, DeformConv(getattr(self, name).weight))

    def points2bbox(self, pts: Tensor, y_first: bool = True) -> Tensor:
        return super().points2bbox(pts.float(), y_first)

    def dense_boxes(
        self, level: int, logits: Tensor, offsets: Tensor, size: list[Any]
    ) -> tuple[Tensor, Tensor]:
        """Each point's (x1, y1, x2, y2) within an image of `size`, and its scores."""
        centres = points_of(self, level, logits).repeat(1, 2)
        limit = torch.stack([torch.as_tensor(side) for side in size[::-1] * 2]).float()
        boxes = (by_point(offsets) * self.point_strides[level] + centres).clamp(min=0)
        return torch.minimum(boxes, limit), class_scores(self, logits)

    def _get_targets_single(
        self,
        flat_proposals: Tensor,
        valid_flags: Tensor,
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None,
        stage: str = 'init',
        unmap_outputs: bool = True,
    ) -> tuple[Any, ...]:
        # The stock point assigner makes an index on the default device, and masks it on this one.
        with flat_proposals.device:
            labels, weights, *others = super()._get_targets_single(
                flat_proposals, valid_flags, gt_instances, None, stage, unmap_outputs
            )
        # The assigner's `ignore_iof_thr` has no effect in an image without counted objects, and
        # drops the counted objects that lie within an ignored one.
        if stage == 'refine' and gt_instances_ignore:
            proposals = flat_proposals if unmap_outputs else flat_proposals[valid_flags]
            centres = HorizontalBoxes(proposals).centers
            ignored = HorizontalBoxes(gt_instances_ignore.bboxes).find_inside_points(centres)
            weights = torch.where(ignored.any(1) & (labels == self.num_classes), 0, weights)
        return labels, weights, *others
