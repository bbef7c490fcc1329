"""mmrotate's FCOS head, for any device and precision."""

from typing import Any

import torch
from mmengine.structures import InstanceData
from mmrotate.models import dense_heads
from torch import Tensor

from mmringmo.models.dense_points import by_point, class_scores, points_of
from mmringmo.models.float32_head import Float32Head
from mmringmo.registry import MODELS

START = dict(
    type='Normal',
    layer='Conv2d',
    std=0.01,
    override=[
        dict(type='Normal', name='conv_cls', std=0.01, bias_prob=0.01),
        # Distances are clamped at zero, so one that starts below it never gets a gradient.
        dict(type='Normal', name='conv_reg', std=0.01, bias=2.0),
    ],
)
NO_OBJECT = -50.0  # a logit whose focal loss as background is zero


@MODELS.register_module()
class RotatedFCOSHead(Float32Head, dense_heads.RotatedFCOSHead):
    """The stock head's arguments, weights and losses. Ignored boxes are not background."""

    def __init__(self, *args: Any, init_cfg: Any = START, **kwargs: Any) -> None:
        super().__init__(*args, init_cfg=init_cfg, **kwargs)

    def loss_by_feat(  # type: ignore[override]
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        angle_preds: list[Tensor],
        centernesses: list[Tensor],
        batch_gt_instances: list[InstanceData],
        batch_img_metas: list[dict[str, Any]],
        batch_gt_instances_ignore: list[InstanceData | None] | None = None,
    ) -> dict[str, Tensor]:
        if batch_gt_instances_ignore and any(batch_gt_instances_ignore):
            with torch.autocast(cls_scores[0].device.type, enabled=False):
                cls_scores = self._mute(cls_scores, batch_gt_instances, batch_gt_instances_ignore)
        losses = super().loss_by_feat(
            cls_scores, bbox_preds, angle_preds, centernesses, batch_gt_instances, batch_img_metas
        )
        # Without objects the angles would get no gradient, which distributed training refuses.
        losses['loss_bbox'] = losses['loss_bbox'] + 0 * angle_preds[-1].sum()
        return losses

    def dense_boxes(
        self, level: int, logits: Tensor, *maps: Tensor, size: list[Any]
    ) -> tuple[Tensor, Tensor]:
        """Each point's (x, y, width, height, radians), and its scores."""
        distances, angles, centreness = map(by_point, maps)
        encoded = torch.cat([distances, self.angle_coder.decode(angles, keepdim=True)], -1)
        points = points_of(self, level, logits).expand(encoded.shape[0], -1, -1)
        boxes = self.bbox_coder.decode(points, encoded)
        return boxes, class_scores(self, logits) * centreness.sigmoid()

    def _mute(
        self, logits: list[Tensor], counted: list[InstanceData], ignored: list[InstanceData | None]
    ) -> list[Tensor]:
        """Take the points that lie in an ignored box, and in no counted one, out of the loss."""
        sizes = [level.shape[-2:] for level in logits]
        points = torch.cat(self.prior_generator.grid_priors(sizes, device=logits[0].device))
        muted = points.new_zeros((len(counted), len(points)), dtype=torch.bool)
        for row, objects, others in zip(muted, counted, ignored, strict=True):
            if others:
                inside = others.bboxes.find_inside_points(points).any(1)
                # A wider test than the assigner's, so that no positive point is ever muted.
                row[inside] = ~objects.bboxes.find_inside_points(points[inside], eps=-0.01).any(1)
        masks = muted.split([size.numel() for size in sizes], 1)
        return [
            level.masked_fill(mask.reshape(-1, 1, *size), NO_OBJECT)
            for level, mask, size in zip(logits, masks, sizes, strict=True)
        ]
