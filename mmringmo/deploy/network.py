"""A trained model as one function from raw pixels to dense outputs."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.structures import BaseDataElement
from torch import Tensor, nn

from mmringmo.deploy.card import Card
from mmringmo.ops.traced import fixed_size, may_be_nonzero, sides


class Network(nn.Module):
    """Takes (N, bands, H, W) of any size, unscaled and in file order, and does to it what the
    test pipeline and the model's preprocessor do. Two dates are stacked along the bands.

    Args:
        size, zoom: The (height, width) or the factor that the test pipeline resizes to or by.
    """

    OUTPUTS: tuple[str, ...]
    order: Tensor
    gain: Tensor
    offset: Tensor

    def __init__(
        self, model: Any, card: Card, size: tuple[int, int] | None = None, zoom: float = 1
    ) -> None:
        super().__init__()
        self.model, self.size, self.zoom = model, size, zoom
        order, gain, offset, self.divisor = _preprocessing(model.data_preprocessor, card)
        self.reorders = order.tolist() != sorted(order.tolist())
        for name, value in dict(order=order, gain=gain, offset=offset).items():
            self.register_buffer(name, value, persistent=False)
        self.eval()

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        with fixed_size(self.size is not None):
            return self.outputs(*self.inputs(pixels), pixels.shape[-2:])

    def inputs(self, pixels: Tensor) -> tuple[Tensor, list[Any]]:
        """The model's input, and its (height, width) without the padding."""
        x = pixels.float()
        if self.size or self.zoom != 1:
            size = self.size or [_rounded(side * self.zoom) for side in x.shape[-2:]]
            x = F.interpolate(x, size, mode='bilinear')
        x = (x[:, self.order] if self.reorders else x) * self.gain + self.offset
        height, width = sides(x.shape[-2:])
        padding = (0, -width % self.divisor, 0, -height % self.divisor)
        if self.divisor > 1 and may_be_nonzero(*padding):
            x = F.pad(x, padding)
        return x, [height, width]

    def outputs(self, x: Tensor, size: list[Any], original: Any) -> tuple[Tensor, ...]:
        raise NotImplementedError


class ClassNetwork(Network):
    """(N, classes) probabilities."""

    OUTPUTS = ('probabilities',)

    def outputs(self, x: Tensor, size: list[Any], original: Any) -> tuple[Tensor, ...]:
        return (self.model(x, mode='tensor').float().softmax(1),)


class MaskNetwork(Network):
    """(N, classes, H, W) logits."""

    OUTPUTS = ('logits',)

    def __init__(self, model: Any, *args: Any) -> None:
        from mmseg.models.utils import Upsample

        super().__init__(model, *args)
        for parent in model.modules():
            for name, old in parent.named_children():
                if isinstance(old, Upsample):  # it would freeze its size in a traced graph
                    new = nn.Upsample(old.size, old.scale_factor, old.mode, old.align_corners)
                    setattr(parent, name, new)

    def outputs(self, x: Tensor, size: list[Any], original: Any) -> tuple[Tensor, ...]:
        head = self.model.decode_head
        logits = head.forward(self.model.extract_feat(x)).float().contiguous()
        if head.out_channels == 1:
            level = math.log(head.threshold / (1 - head.threshold))
            logits = torch.cat([torch.full_like(logits, level), logits], 1)
        options = dict(mode='bilinear', align_corners=head.align_corners)
        logits = F.interpolate(logits, x.shape[-2:], **options)[..., : size[0], : size[1]]
        return (
            F.interpolate(logits, original, **options) if self.size or self.zoom != 1 else logits,
        )


class BoxNetwork(Network):
    """(N, points, 4 or 5) boxes and their (N, points, classes) scores, before NMS."""

    OUTPUTS = ('boxes', 'scores')

    def outputs(self, x: Tensor, size: list[Any], original: Any) -> tuple[Tensor, ...]:
        head = self.model.bbox_head
        levels = zip(*head(self.model.extract_feat(x)), strict=True)
        decoded = [head.dense_boxes(level, *maps, size=size) for level, maps in enumerate(levels)]
        boxes, scores = (torch.cat(parts, 1) for parts in zip(*decoded, strict=True))
        if self.size or self.zoom != 1:
            down, across = (torch.as_tensor(original[i]) / size[i] for i in range(2))
            scale = torch.stack([across, down, across, down, torch.ones(())])
            boxes = boxes * scale[: int(boxes.shape[-1])]
        return boxes, scores


NETWORKS = {'classes': ClassNetwork, 'mask': MaskNetwork, 'boxes': BoxNetwork}


def _rounded(value: Any) -> Any:
    return (value + 0.5).long() if isinstance(value, Tensor) else int(value + 0.5)


def _preprocessing(preprocessor: Any, card: Card) -> tuple[Tensor, Tensor, Tensor, int]:
    """The order, gain and offset of the bands, and the multiple that sizes are padded to.

    Each toolbox spells these differently, so they are read off what it does to single pixels.
    """
    dates, count = card.kind.dates, card.bands.count
    steps = torch.tensor(card.bands.std).repeat(dates) * 1024
    pixels = torch.cat([torch.zeros(1, dates * count), steps.diag()])
    if count == 3:  # pipelines carry three bands as BGR
        pixels = pixels.unflatten(1, (dates, 3)).flip(2).flatten(1)
    samples = [BaseDataElement() for _ in pixels] if card.kind.output == 'mask' else None
    data = {'inputs': list(pixels[..., None, None]), 'data_samples': samples}
    batch = preprocessor(data, False)['inputs']
    offset = batch[0, :, 0, 0]
    response = batch[1:, :, 0, 0] - offset
    order = response.abs().argmax(0)
    gain = response.gather(0, order[None])[0] / steps[order]
    return order, gain.view(-1, 1, 1), offset.clone().view(-1, 1, 1), batch.shape[-1]
