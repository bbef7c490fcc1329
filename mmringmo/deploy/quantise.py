"""A float graph with its matrix products and convolutions in 8-bit integers."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from mmringmo.deploy.onnx_runtime import feed
from mmringmo.quiet import quietly

MIN_WEIGHTS = 2048  # in a smaller layer there is nothing to gain
# Without VNNI, x86 sums pairs of products in 16 bits, which 8-bit weights would overflow.
_WEIGHTS: dict[str, Any] = dict(per_channel=True, reduce_range=True)


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, tiles: Sequence[np.ndarray]) -> None:
        self.feeds = (feed(tile[None]) for tile in tiles)

    def get_next(self) -> Any:
        return next(self.feeds, None)


def quantise(path: Path, tiles: Sequence[np.ndarray]) -> None:
    """In place. Norms, softmax and the first and last layers stay in float.

    Matrix products take their input's range from each batch, as a transformer's outliers defeat a
    fixed one. Convolutions are fast only with fixed ranges, which `tiles` give.
    """
    products, convolutions = _inner_layers(onnx.load(path).graph)
    with quietly():
        if convolutions:
            quantization.quantize_static(
                path,
                path,
                _Calibration(tiles),
                op_types_to_quantize=['Conv', 'Relu'],
                nodes_to_quantize=convolutions,
                activation_type=quantization.QuantType.QUInt8,
                **_WEIGHTS,
            )
        quantization.quantize_dynamic(
            path, path, ['MatMul'], nodes_to_quantize=products, **_WEIGHTS
        )


def _inner_layers(graph: onnx.GraphProto) -> tuple[list[str], list[str]]:
    """The names of the matrix products, and of the convolutions with the ReLU after each."""
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    layers = [n for n in graph.node if n.op_type in ('Conv', 'MatMul', 'Gemm')]
    layers = [node for node in layers if node.input[1] in shapes]
    feeds_a_layer = {node.input[0] for node in layers}
    for node in reversed(graph.node):
        if node.op_type != 'Shape' and feeds_a_layer.intersection(node.output):
            feeds_a_layer.update(node.input)
    inner = [
        node
        for node in layers[1:]
        if node.output[0] in feeds_a_layer and math.prod(shapes[node.input[1]]) >= MIN_WEIGHTS
    ]
    dense = [n for n in inner if n.op_type == 'Conv' and shapes[n.input[1]][1] > 1]
    outputs = {node.output[0] for node in dense}
    relus = [node for node in graph.node if node.op_type == 'Relu' and node.input[0] in outputs]
    return [n.name for n in inner if n.op_type == 'MatMul'], [n.name for n in dense + relus]
