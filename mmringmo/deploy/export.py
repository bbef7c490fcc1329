"""`export`: a checkpoint as a folder that runs without torch."""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from jinja2 import Template
from safetensors.torch import save

from mmringmo import __version__
from mmringmo.deploy import graph
from mmringmo.deploy.card import CARD, GRAPH, WEIGHTS, Card
from mmringmo.deploy.checkpoint import open_checkpoint
from mmringmo.deploy.network import Network
from mmringmo.deploy.onnx_runtime import OnnxRuntime
from mmringmo.deploy.quantise import quantise
from mmringmo.deploy.samples import agreement, sample_tiles
from mmringmo.deploy.smooth import smoothed
from mmringmo.errors import UserError
from mmringmo.files import StrPath, write_text
from mmringmo.scenes.options import Options

README = 'README.md'
FILES = (CARD, GRAPH, WEIGHTS, README)


def export(
    model: StrPath,
    out: StrPath,
    int8: StrPath | Sequence[StrPath] = (),
    *,
    bands: Sequence[int] | None = None,
    scale: float | None = None,
    offset: float | None = None,
    allow: Collection[str] = (),
    overwrite: bool = False,
) -> Card:
    """Write the folder `out`, whole or not at all. `Card.export` holds what its checks found.

    Args:
        int8: Images to quantise on, as `predict` takes them, or a prepared folder.
        bands, scale, offset: How to read those images, as in `predict`.
        allow: Further types that the checkpoint may build.
    """
    out, options = Path(out).resolve(), Options(bands=bands, scale=scale, offset=offset)
    images = [int8] if isinstance(int8, str) or not isinstance(int8, Sequence) else int8
    _check_free(out, overwrite)
    if Path(model).is_dir():
        raise UserError(f'{model} is a folder: export from a checkpoint')
    card, network = open_checkpoint(model, allow)
    _check_exportable(model, card, network)
    tiles = sample_tiles(images, card, options) if images else []

    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f'.{out.name}.unfinished-', dir=out.parent) as scratch:
        folder = Path(scratch, 'new')
        folder.mkdir()
        try:
            _write_graph(network, card, tiles, folder / GRAPH)
        except UserError as fault:
            raise UserError(f'{model} cannot be exported: {fault}') from fault
        state = {key: value.contiguous() for key, value in network.model.state_dict().items()}
        (folder / WEIGHTS).write_bytes(save(state))
        write_text(folder / README, _model_card(card))
        card.save(folder)
        _check_free(out, overwrite)
        old = Path(scratch, 'old')
        try:
            if out.exists():
                out.rename(old)
            folder.rename(out)
        finally:
            if old.exists() and not out.exists():
                old.rename(out)
    return card


def _write_graph(network: Network, card: Card, tiles: Sequence[np.ndarray], path: Path) -> None:
    """Quantised if there are `tiles`. What its checks find goes into `card`."""
    graph.save_graph(smoothed(network, tiles) if tiles else network, card, path)
    error = graph.check_graph(network, card, path)
    card.export = {'mmringmo_version': __version__, 'opset': graph.OPSET, 'error': error}
    if tiles:
        floats, size = OnnxRuntime(card, path, 'cpu'), path.stat().st_size
        quantise(path, tiles)
        graph.check_standard(path)
        # Synthetic pixels lie outside its calibration, so they test only shapes and finite values.
        graph.check_graph(network, card, path, tolerance=sys.float_info.max)
        card.export['int8'] = {'size_ratio': round(path.stat().st_size / size, 3)}
        card.export['int8'] |= agreement(floats, OnnxRuntime(card, path, 'cpu'), tiles)


def _check_free(out: Path, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        Card.load(out)
        is_export = all(path.name in FILES for path in out.iterdir())
    except UserError:
        is_export = False
    if not is_export:
        raise UserError(f'{out} holds something else than an export: name a new or empty folder')
    if not overwrite:
        raise UserError(f'{out} holds an export: name another folder, or give --overwrite')


def _check_exportable(model: StrPath, card: Card, network: Network) -> None:
    if card.kind.output != 'boxes':
        return
    if not hasattr(getattr(network.model, 'bbox_head', None), 'dense_boxes'):
        raise UserError(
            f'{model} cannot be exported: of detectors, only those with mmringmo.RepPointsHead or '
            'mmringmo.RotatedFCOSHead can. `predict` runs the checkpoint itself'
        )
    nms = card.model['test_cfg']['nms']
    if nms.get('type') == 'soft_nms' or nms.get('class_agnostic'):
        raise UserError(f'{model} cannot be exported: an export has plain NMS by class, not {nms}')


def _model_card(card: Card) -> str:
    text = Path(__file__).with_name('model_card.md.j2').read_text(encoding='utf-8')
    template = Template(text, autoescape=True, trim_blocks=True, keep_trailing_newline=True)
    return template.render(card=card, traced=graph.TRACED, checked=graph.CHECKED)
