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


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, tiles: Sequence[np.ndarray]) -> None:
        self.feeds = (feed(tile[None]) for tile in tiles)

    def get_next(self) -> Any:
        return next(self.feeds, None)


def quantise(path: Path, tiles: Sequence[np.ndarray]) -> None:
    """In place, with the ranges that `tiles` give. Norms, softmax and the first and last layers
    stay in float, and so does the output of each matrix product."""
    with quietly():
        quantization.quantize_static(
            path,
            path,
            _Calibration(tiles),
            op_types_to_quantize=['MatMul', 'Conv', 'Relu'],
            nodes_to_quantize=_inner_layers(onnx.load(path).graph),
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            # 7 bits. Without VNNI, x86 sums pairs of products in 16 bits, which 8 would overflow.
            reduce_range=True,
            extra_options={'OpTypesToExcludeOutputQuantization': ['MatMul']},
        )


def _inner_layers(graph: onnx.GraphProto) -> list[str]:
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
    products = [node for node in inner if node.op_type == 'MatMul']
    dense = [n for n in inner if n.op_type == 'Conv' and shapes[n.input[1]][1] > 1]
    outputs = {node.output[0] for node in dense}
    relus = [node for node in graph.node if node.op_type == 'Relu' and node.input[0] in outputs]
    return [node.name for node in (*products, *dense, *relus)]
