"""Running a checkpoint's network in PyTorch."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmringmo.deploy.card import Card
from mmringmo.deploy.network import BoxNetwork, MaskNetwork, Network
from mmringmo.engine.options import PRECISIONS
from mmringmo.engine.precision import has_native_bf16
from mmringmo.errors import UserError
from mmringmo.evaluation.boxes import Detections, corners_of

warnings.filterwarnings('ignore', 'torch.meshgrid: in an upcoming')  # from mmdet's points


class TorchRuntime:
    """By default on the GPU if there is one, there in bf16 if that is native, and else in fp32."""

    def __init__(
        self, card: Card, network: Network, device: str | None = None, precision: str | None = None
    ) -> None:
        if device == 'cuda' and not torch.cuda.is_available():
            raise UserError('torch finds no GPU: leave out --device, or run `doctor`')
        if precision not in (*PRECISIONS, None):
            raise UserError(f'--precision is one of {", ".join(PRECISIONS)}, not {precision!r}')
        self.device = device or ('cuda' if torch.cuda.is_available() else 'cpu')
        self.on_gpu = self.device == 'cuda'
        self.bf16 = precision == 'bf16' if precision else self.on_gpu and has_native_bf16()
        self.card, self.network = card, network.to(self.device)
        if isinstance(network, MaskNetwork):
            _speed_up(network.model.decode_head)

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray, threshold: float = 0) -> Sequence[Any]:
        if pixels.dtype != np.uint8:
            pixels = pixels.astype(np.float32, copy=False)
        x = torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2)
        with torch.autocast(self.device, torch.bfloat16, enabled=self.bf16):
            if isinstance(self.network, BoxNetwork):
                return self._detect(x, threshold)
            (out,) = self.network(x)
        on_device = self.on_gpu and isinstance(self.network, MaskNetwork)
        return list(out if on_device else out.cpu().numpy())

    def _detect(self, pixels: Tensor, threshold: float) -> list[Detections]:
        """By the toolbox's own decoding and NMS, so that any detector works."""
        from mmdet.structures import DetDataSample
        from mmdet.structures.bbox import get_box_tensor

        x, (height, width) = self.network.inputs(pixels)
        meta = dict(
            ori_shape=tuple(pixels.shape[2:]),
            img_shape=(height, width),
            pad_shape=tuple(x.shape[2:]),
            batch_input_shape=tuple(x.shape[2:]),
            scale_factor=(width / pixels.shape[3], height / pixels.shape[2]),
        )
        model = self.network.model
        (
            model.roi_head if hasattr(model, 'roi_head') else model.bbox_head
        ).test_cfg.score_thr = threshold
        found = []
        for sample in model.predict(x, [DetDataSample(metainfo=meta) for _ in x]):
            kept = sample.pred_instances[sample.pred_instances.scores >= threshold]
            boxes, scores = get_box_tensor(kept.bboxes).float(), kept.scores.float()
            fields = (field.cpu().numpy() for field in (scores, kept.labels))
            found.append(Detections(corners_of(boxes.cpu().numpy()), *fields))
        return found


def _speed_up(head: nn.Module) -> None:
    """Fold batch norms into their convolutions, which run fastest with channels last."""
    from mmcv.cnn import ConvModule

    module: Any
    for module in head.modules():
        norm_follows = isinstance(module, ConvModule) and module.order[:2] == ('conv', 'norm')
        if (
            norm_follows
            and type(module.conv) is nn.Conv2d
            and isinstance(module.norm, nn.BatchNorm2d)
        ):
            module.conv, module.with_norm = fuse_conv_bn_eval(module.conv, module.norm), False
    head.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
