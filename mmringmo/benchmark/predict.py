"""The predict part: from a scene's file to its result's, beside mmseg's sliding window and SAHI."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from mmengine.registry import init_default_scope
from PIL import Image

from mmringmo.benchmark.checkpoints import random_model, save_checkpoint
from mmringmo.benchmark.measure import Case, Contender, Trial, WrongResult
from mmringmo.benchmark.scenes import mosaic
from mmringmo.benchmark.settings import Settings
from mmringmo.deploy.export import export
from mmringmo.deploy.runtime import Runtime, open_model
from mmringmo.rasters import read_image
from mmringmo.scenes.options import Options
from mmringmo.scenes.predictor import Predictor
from mmringmo.tiling import tile_grid

TILE, OVERLAP = 512, 64
TILES = {'cpu': 3, 'cuda': 16}  # along a side
POINTS_ABOVE_THRESHOLD = 40  # of one tile


def cases(settings: Settings, device: torch.device, scratch: Path) -> Iterator[Case]:
    side = TILES[device.type] * (TILE - OVERLAP) + OVERLAP
    pixels, scene = mosaic(side, 0).pixels, scratch / 'scene.tif'
    Image.fromarray(pixels).save(scene, compression='tiff_adobe_deflate')
    for task, (name, peer) in _PEERS.items():
        cfg, model = random_model(task)
        _make_selective(model, pixels[:TILE, :TILE])
        path = save_checkpoint(scratch / f'{task}.pth', task, cfg, model, tile=TILE)
        found: dict[str, Any] = {}
        ours, alone = partial(_ours, path, scene, found), partial(_model_alone, path, scene)
        contenders = [Contender('ours', partial(ours, int8=False), ours=True)]
        if device.type == 'cpu':
            contenders += [
                Contender('its model alone', partial(alone, int8=False)),
                Contender('ours, INT8', partial(ours, int8=True), ours=True),
                Contender('its INT8 model alone', partial(alone, int8=True)),
            ]
        contenders.append(Contender(name, partial(peer, cfg, model.to(device), path, scene, found)))
        yield Case(f'{task} a scene of {side} x {side}', contenders, tensors=False)


@torch.no_grad()
def _make_selective(model: Any, tile: np.ndarray) -> None:
    """With random weights, one class would win everywhere, and every point or none be an object."""
    data = {'inputs': [torch.from_numpy(tile[..., ::-1].copy()).permute(2, 0, 1)]}
    x = model.data_preprocessor(data | {'data_samples': []}, False)['inputs']
    if hasattr(model, 'decode_head'):
        model.decode_head.conv_seg.bias -= model(x, mode='tensor').mean((0, 2, 3))
        return
    last = model.bbox_head.reppoints_cls_out
    last.bias.zero_()
    logits = torch.cat([level.flatten() for level in model(x, mode='tensor')[0]])
    last.weight /= logits.std()
    level = math.log(Options.threshold / (1 - Options.threshold))
    last.bias += level - logits.topk(POINTS_ABOVE_THRESHOLD).values[-1] / logits.std()


def _runtime(path: Path, scene: Path, int8: bool) -> Runtime:
    folder = path.with_suffix('')
    if int8 and not folder.exists():
        export(path, folder, int8=scene)
    return open_model(folder if int8 else path)


def _ours(path: Path, scene: Path, found: dict[str, Any], int8: bool) -> Trial:
    predictor, out = Predictor(_runtime(path, scene, int8)), path.with_name('results')
    step = partial(predictor.predict, scene, out=out, overlap=OVERLAP, overwrite=True)
    (result,) = step()
    is_map = predictor.card.kind.output == 'mask'
    have = np.array(Image.open(result.files[0])) if is_map else int(result.summary.split()[0])
    return Trial(step, _checked(have, found))


def _model_alone(path: Path, scene: Path, int8: bool) -> Trial:
    """On the same tiles, already in memory."""
    runtime, pixels = _runtime(path, scene, int8), read_image(scene)
    grid = tile_grid(len(pixels), len(pixels), TILE, OVERLAP)
    tiles = [pixels[None, t.y : t.y + TILE, t.x : t.x + TILE].copy() for t in grid]
    runtime(tiles[0], Options.threshold)
    return Trial(lambda: sum(len(runtime(tile, Options.threshold)) for tile in tiles))


def _checked(have: Any, found: dict[str, Any]) -> float:
    """The share of pixels, or of the number of boxes, by which a result differs from the first."""
    want = found.setdefault('first', have)
    error = abs(have - want) / max(want, 1) if isinstance(have, int) else (have != want).mean()
    if error > 0.3 or not np.any(have):
        raise WrongResult(f'it is empty, or differs from ours by {error:.0%}')
    return float(error)


def _slide(cfg: Config, model: Any, path: Path, scene: Path, found: dict[str, Any]) -> Trial:
    from mmseg.apis import inference_model

    stride = TILE - OVERLAP
    model.test_cfg.update(mode='slide', crop_size=(TILE, TILE), stride=(stride, stride))
    steps = [dict(type='LoadImageFromFile'), dict(type='PackSegInputs')]
    model.cfg = Config(dict(test_pipeline=steps))
    init_default_scope('mmseg')

    def step() -> np.ndarray:
        labels = inference_model(model, str(scene)).pred_sem_seg.data[0].byte().cpu().numpy()
        Image.fromarray(labels).save(path.with_suffix('.png'), compress_level=1)
        return labels

    return Trial(step, _checked(step(), found))


def _sahi(cfg: Config, model: Any, path: Path, scene: Path, found: dict[str, Any]) -> Trial:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    cfg = deepcopy(cfg)
    cfg.model.test_cfg.score_thr = Options.threshold
    steps = [
        dict(type='LoadImageFromFile'),
        dict(type='Resize', scale=(TILE, TILE), keep_ratio=True),
        dict(type='PackDetInputs'),
    ]
    cfg.test_dataloader.dataset = dict(type='CocoDataset', pipeline=steps)
    cfg.visualizer = dict(type='DetLocalVisualizer', name='benchmark')
    cfg.dump(config := str(path.with_suffix('.py')))
    device = str(next(model.parameters()).device)
    detector = AutoDetectionModel.from_pretrained(
        'mmdet', model_path=str(path), config_path=config, device=device
    )
    share = OVERLAP / TILE
    # By default it also runs the whole scene, shrunk, and joins boxes that lie within others.
    options: Any = dict(perform_standard_pred=False, postprocess_match_metric='IOU', verbose=0)

    def step() -> int:
        result = get_sliced_prediction(str(scene), detector, TILE, TILE, share, share, **options)
        return len(result.to_coco_annotations())

    return Trial(step, _checked(step(), found))


_PEERS: dict[str, tuple[str, Callable[..., Trial]]] = {
    'segment': ('mmseg, sliding window', _slide),
    'detect': ('SAHI', _sahi),
}
