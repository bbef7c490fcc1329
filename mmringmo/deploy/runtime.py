"""What `predict` asks of a model, whether PyTorch or ONNX Runtime computes it."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mmringmo.deploy.card import CARD, GRAPH, Card
from mmringmo.errors import UserError
from mmringmo.files import StrPath

DEVICES = ('cpu', 'cuda')


class Runtime(Protocol):
    card: Card
    on_gpu: bool

    def __call__(self, pixels: np.ndarray, threshold: float = 0) -> Sequence[Any]:
        """For each of (N, H, W, bands) raw pixels: its (classes,) probabilities, its
        (classes, H, W) logits, or its `Detections` that score at least `threshold`.

        Logits stay on the device that computed them.
        """


def open_model(
    model: StrPath,
    device: str | None = None,
    precision: str | None = None,
    allow: Collection[str] = (),
) -> Runtime:
    """A checkpoint, or an exported folder, which needs neither torch nor a toolbox."""
    if device not in (*DEVICES, None):
        raise UserError(f'--device is one of {", ".join(DEVICES)}, not {device!r}')
    path = Path(model)
    if path.name in (CARD, GRAPH):
        path = path.parent
    if path.is_dir():
        if precision:
            raise UserError(f'{model} runs as it was exported: leave out --precision')
        card = Card.load(path)
        from mmringmo.deploy.onnx_runtime import OnnxRuntime

        return OnnxRuntime(card, path / GRAPH, device)
    if '://' not in str(model) and not path.exists():
        raise UserError(f'{model} does not exist: name a checkpoint, or a folder from `export`')
    from mmringmo.deploy.checkpoint import open_checkpoint
    from mmringmo.deploy.torch_runtime import TorchRuntime

    return TorchRuntime(*open_checkpoint(model, allow), device, precision)
