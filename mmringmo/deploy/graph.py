"""Tracing a network to ONNX, and holding the graph to PyTorch's results."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from mmringmo.deploy.card import Card
from mmringmo.deploy.network import Network
from mmringmo.deploy.onnx_runtime import INPUT, feed, open_session
from mmringmo.errors import UserError
from mmringmo.quiet import quietly

OPSET = 17
TRACED = (1, 160, 192)  # batch, height, width
CHECKED = ((2, 251, 333), (3, 45, 30))
TOLERANCE = 1e-3  # of an output's largest value
_AXES = {
    INPUT: {0: 'batch', 2: 'height', 3: 'width'},
    'probabilities': {0: 'batch'},
    'logits': {0: 'batch', 2: 'height', 3: 'width'},
    'boxes': {0: 'batch', 1: 'points'},
    'scores': {0: 'batch', 1: 'points'},
}


def trace(module: torch.nn.Module, example: torch.Tensor, path: Path, **options: Any) -> None:
    # The newer exporter needs a further package, and is not in the torch of the original releases.
    if 'dynamo' in inspect.signature(torch.onnx.export).parameters:
        options['dynamo'] = False
    with quietly(), torch.no_grad():  # it warns of sizes that it may freeze, which is checked
        torch.onnx.export(
            module, (example,), str(path), input_names=[INPUT], opset_version=OPSET, **options
        )


def save_graph(network: Network, card: Card, path: Path) -> None:
    """Trace `network` into a graph of standard operators."""
    example = torch.from_numpy(feed(synthetic_pixels(card, TRACED))[INPUT])
    axes = {name: _AXES[name] for name in (INPUT, *network.OUTPUTS)}
    try:
        trace(network, example, path, output_names=list(network.OUTPUTS), dynamic_axes=axes)
    except RuntimeError as error:
        raise UserError(f'it has no ONNX form ({str(error).splitlines()[0]})') from error
    model = onnx.load(path)
    _merge_repeats(model.graph)
    # Shape inference loses the number of classes, by which a graph is matched to its card.
    scores = model.graph.output[-1]
    axis = 2 if scores.name == 'scores' else 1
    scores.type.tensor_type.shape.dim[axis].dim_value = len(card.classes)
    onnx.save(model, path)
    check_standard(path)


def _merge_repeats(graph: onnx.GraphProto) -> None:
    """Keep one of each node. Blocks repeat their constants and index arithmetic, which slows
    every load, and a weight that is used again passes through Identity, which hides it from the
    quantiser."""
    results, kept = {value.name for value in graph.output}, []
    same: dict[str, str] = {}
    first: dict[tuple[Any, ...], Any] = {}
    for node in graph.node:
        node.input[:] = [same.get(name, name) for name in node.input]
        attributes = (attribute.SerializeToString() for attribute in node.attribute)
        key = (node.op_type, len(node.output), *node.input, *attributes)
        earlier = node.input if node.op_type == 'Identity' else first.get(key)
        if earlier and results.isdisjoint(node.output):
            same |= zip(node.output, earlier, strict=True)
        else:
            first[key] = node.output
            kept.append(node)
    graph.CopyFrom(
        onnx.helper.make_graph(kept, graph.name, graph.input, graph.output, graph.initializer)
    )


def check_standard(path: Path) -> None:
    if foreign := {node.op_type for node in onnx.load(path).graph.node if node.domain}:
        raise UserError(f'it needs operators outside the ONNX standard: {sorted(foreign)}')


def synthetic_pixels(card: Card, shape: tuple[int, int, int]) -> np.ndarray:
    """(N, H, W, bands): blocks and noise, in the model's units."""
    rng, (n, height, width), dates = np.random.default_rng(0), shape, card.kind.dates
    mean, std = np.tile(card.bands.mean, dates), np.tile(card.bands.std, dates)
    blocks = rng.normal(size=(n, height // 24 + 1, width // 24 + 1, len(mean)))
    blocks = blocks.repeat(24, 1).repeat(24, 2)[:, :height, :width]
    return ((0.8 * blocks + 0.4 * rng.normal(size=blocks.shape)) * std + mean).astype(np.float32)


def check_graph(network: Network, card: Card, path: Path, tolerance: float = TOLERANCE) -> float:
    """The largest error at sizes and batches that the graph was not traced at."""
    session, worst = open_session(path), 0.0
    for shape in CHECKED:
        inputs = feed(synthetic_pixels(card, shape))
        where = f'on {shape[0]} images of {shape[2]} x {shape[1]} px'
        with torch.no_grad():
            expected = [out.numpy() for out in network(torch.from_numpy(inputs[INPUT]))]
        try:
            outputs = session.run(None, inputs)
        except Exception as error:  # its errors share no other base class
            raise UserError(f'its graph fails {where} ({error})') from error
        for name, have, want in zip(network.OUTPUTS, outputs, expected, strict=True):
            gap = _error(have, want, name == 'boxes' and card.kind.rotated)
            if not gap <= tolerance:
                raise UserError(f"its graph's {name} differ from PyTorch's by {gap:.2g} {where}")
            worst = max(worst, gap)
    return worst


def _error(have: np.ndarray, want: np.ndarray, has_angle: bool) -> float:
    if have.shape != want.shape:
        return np.inf
    gaps = np.abs(have - want) / max(np.abs(want).max(), 1e-30)
    if has_angle:  # a box is the same after half a turn
        gaps[..., -1] = np.abs(np.sin(have[..., -1] - want[..., -1]))
    return float(gaps.max())
