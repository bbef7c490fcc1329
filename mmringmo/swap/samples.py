"""A batch of noise with made-up labels, in the form that each toolbox's loader gives."""

from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData, PixelData

from mmringmo.swap.building import Part
from mmringmo.swap.host import Host

Size = tuple[int, int]


def batch(host: Host, steps: list[Part], size: Size, count: int) -> Part:
    """`steps` are the pipeline's, which say what kind of box and how many views a sample has."""

    def images() -> list[torch.Tensor]:
        return list(torch.randint(256, (count, host.bands, *size), dtype=torch.uint8))

    if host.kind == 'self-supervised':
        views = sum(int(np.sum(step.get('num_views', 0))) for step in steps) or 1
        inputs = [torch.stack(images()) for _ in range(views)]
        return dict(inputs=inputs, data_samples=[_classes(steps, size) for _ in range(count)])
    if host.kind is None:
        return dict(inputs=images(), data_samples=None)
    label = {'detector': _objects, 'segmentor': _pixels, 'classifier': _classes}[host.kind]
    if any(step.get('type') == 'PackReIDInputs' for step in steps):
        samples = [_identity(number) for number in range(count)]
    else:
        samples = [label(steps, size) for _ in range(count)]
    shapes = dict.fromkeys(('ori_shape', 'img_shape', 'pad_shape', 'batch_input_shape'), size)
    for sample in samples:
        sample.set_metainfo(dict(**shapes, scale_factor=(1.0, 1.0), border=np.zeros(4, np.float32)))
    return dict(inputs=images(), data_samples=samples)


def _classes(steps: list[Part], size: Size) -> Any:
    from mmpretrain.structures import DataSample

    return DataSample().set_gt_label(0)


def _identity(number: int) -> Any:
    from mmdet.structures import ReIDDataSample

    return ReIDDataSample().set_gt_label(number)


def _pixels(steps: list[Part], size: Size) -> Any:
    from mmseg.structures import SegDataSample

    return SegDataSample(gt_sem_seg=PixelData(data=_square(size)))


def _objects(steps: list[Part], size: Size) -> Any:
    from mmdet.structures import DetDataSample
    from mmdet.structures.bbox import HorizontalBoxes
    from mmdet.structures.mask import BitmapMasks

    height, width = size
    corners = torch.tensor([[1, 1, 7, 7], [2, 3, 6, 7]]) * torch.tensor([width, height] * 2) / 8
    boxes = HorizontalBoxes(corners)
    kinds = [s.get('box_type') or s.get('box_type_mapping', {}).get('gt_bboxes') for s in steps]
    if (kind := [*filter(None, ['hbox', *kinds])][-1]) != 'hbox':
        boxes = boxes.convert_to(kind)
    objects = InstanceData(bboxes=boxes, labels=torch.zeros(2, dtype=torch.long))
    loads = ' '.join(str(step.get('type')) for step in steps)
    if 'Panoptic' in loads or any(step.get('with_mask') for step in steps):
        objects.masks = BitmapMasks(_square(size).repeat(2, 1, 1).numpy(), height, width)
    sample = DetDataSample(
        gt_instances=objects,
        ignored_instances=objects[:0],
        gt_sem_seg=PixelData(sem_seg=_square(size)),
    )
    if 'LoadProposals' in loads:
        sample.proposals = InstanceData(bboxes=corners.clone(), scores=torch.ones(2))
    return sample


def _square(size: Size) -> torch.Tensor:
    height, width = size
    mask = torch.zeros(1, height, width, dtype=torch.long)
    mask[:, height // 8 : -height // 8, width // 8 : -width // 8] = 1
    return mask
