"""Running an exported graph. Needs no torch."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from mmringmo.deploy.card import CARD, Card
from mmringmo.errors import UserError
from mmringmo.evaluation.boxes import Detections, corners_of
from mmringmo.evaluation.suppress import suppress
from mmringmo.prepare.parallel import default_workers

INPUT = 'pixels'
MAX_CANDIDATES = 20_000  # the boxes of one tile that go into NMS
_CUDA, _CPU = 'CUDAExecutionProvider', 'CPUExecutionProvider'


def open_session(
    graph: Path, on_gpu: bool = False, int8: bool = False
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # By itself it counts the machine's cores, not those that this process may use.
    threads = os.environ.get('OMP_NUM_THREADS', '')
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else default_workers()
    # Between batches, the cores go to reading and writing.
    options.add_session_config_entry('session.force_spinning_stop', '1')
    # GELU by tanh is quicker, and its error is far below that of 8 bits.
    options.add_session_config_entry('optimization.enable_gelu_approximation', str(int(int8)))
    try:
        return onnxruntime.InferenceSession(graph, options, [_CUDA] * on_gpu + [_CPU])
    except Exception as error:  # its errors share no other base class
        reason = str(error).splitlines()[0]
        raise UserError(f'{graph} does not load ({reason}): run `export` again') from error


class OnnxRuntime:
    """By default a float graph runs on the GPU if ONNX Runtime has one, and INT8 on the CPU."""

    def __init__(self, card: Card, graph: Path, device: str | None = None) -> None:
        has_gpu = _CUDA in onnxruntime.get_available_providers()
        if device == 'cuda' and not has_gpu:
            raise UserError('--device cuda needs onnxruntime-gpu in place of onnxruntime')
        int8 = 'int8' in card.export
        on_gpu = device == 'cuda' if device else has_gpu and not int8
        self.card, self.session = card, open_session(graph, on_gpu, int8)
        self.on_gpu = _CUDA in self.session.get_providers()
        takes, gives = self.session.get_inputs()[0].shape[1], self.session.get_outputs()[-1].shape
        if takes != card.kind.dates * card.bands.count or len(card.classes) not in gives:
            raise UserError(f'{graph} has other bands or classes than its {CARD}: export it again')

    def __call__(self, pixels: np.ndarray, threshold: float = 0) -> Sequence[Any]:
        outputs = self.session.run(None, feed(pixels))
        if self.card.kind.output != 'boxes':
            return list(outputs[0])
        return [self._select(b, s, threshold) for b, s in zip(*outputs, strict=True)]

    def _select(self, boxes: np.ndarray, scores: np.ndarray, threshold: float) -> Detections:
        points, labels = np.nonzero(scores >= threshold)
        best = np.argsort(-scores[points, labels], kind='stable')[:MAX_CANDIDATES]
        points, labels = points[best], labels[best]
        found = Detections(corners_of(boxes[points]), scores[points, labels], labels)
        return suppress(found, self.card.nms_iou or 1, self.card.max_boxes or MAX_CANDIDATES)


def feed(pixels: np.ndarray) -> dict[str, np.ndarray]:
    """The graph's input for (N, H, W, bands)."""
    return {INPUT: np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)}
