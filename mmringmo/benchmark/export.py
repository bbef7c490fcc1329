"""The export part: the exported classifier beside Swin-T encoders, on the CPU."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import quantize_dynamic

from mmringmo.benchmark import peers
from mmringmo.benchmark.checkpoints import random_model, save_checkpoint
from mmringmo.benchmark.measure import Case, Contender, Trial, checked_error
from mmringmo.benchmark.scenes import mosaic
from mmringmo.benchmark.settings import Settings
from mmringmo.deploy.export import export
from mmringmo.deploy.graph import trace
from mmringmo.deploy.onnx_runtime import INPUT, open_session
from mmringmo.deploy.runtime import open_model
from mmringmo.quiet import quietly
from mmringmo.rasters import write_tiff

SIDES = (224, 512)
# Against PyTorch in fp32. Without VNNI, timm's 8-bit weights overflow and err by about 0.3.
FLOAT, OUR_INT8, TIMM_INT8 = 0.01, 0.15, 0.6


def cases(settings: Settings, device: torch.device, scratch: Path) -> Iterator[Case]:
    for side in SIDES:
        cfg, model = random_model('classify')
        torch.nn.init.normal_(model.head.fc.weight, std=0.05)
        if side != 224:  # then the graph takes any size, as those of the other tasks do
            del cfg.test_dataloader.dataset.pipeline[1]
        path = save_checkpoint(scratch / f'classify{side}.pth', 'classify', cfg, model)
        contenders = [
            Contender('ours, INT8', partial(_ours, path, side, True), ours=True),
            Contender('ours, float', partial(_ours, path, side, False), ours=True),
            Contender('mmpretrain, PyTorch fp32', partial(_stock, side)),
            Contender('timm, INT8', partial(_timm, scratch, side, True)),
            Contender('timm, float', partial(_timm, scratch, side, False)),
        ]
        note = 'Ours also normalises and classifies. All but mmpretrain run in ONNX Runtime.'
        yield Case(f'exported encoder, 1 x {side} x {side}', contenders, [note], tensors=False)


def _ours(path: Path, side: int, int8: bool) -> Trial:
    pixels, image = mosaic(side, 0).pixels, path.with_suffix('.tif')
    write_tiff(image, pixels)
    folder = path.with_name(f'{path.stem}-{int8}')
    export(path, folder, int8=[image] * int8)
    step = partial(open_model(folder, 'cpu'), pixels[None])
    logits = (np.log(out[0]) for out in (step(), open_model(path, 'cpu')(pixels[None])))
    have, want = ([torch.from_numpy(values - values.mean())] for values in logits)
    return Trial(step, checked_error(have, want, OUR_INT8 if int8 else FLOAT), calls=5)


def _stock(side: int) -> Trial:
    model, x = peers.mmpretrain((side, side)), torch.randn(1, 3, side, side)
    model.eval()
    step = partial(torch.no_grad()(model), x)
    step()
    return Trial(step, calls=5)


def _timm(scratch: Path, side: int, int8: bool) -> Trial:
    """At a fixed size and batch, and with its matrix products quantised dynamically."""
    model, x = peers.timm((side, side)).eval(), torch.randn(1, 3, side, side)
    trace(model, x, path := scratch / 'timm.onnx')
    if int8:
        with quietly():
            quantize_dynamic(path, path, ['MatMul'])
    step = partial(open_session(path).run, None, {INPUT: x.numpy()})
    have, want = [torch.from_numpy(step()[0])], [model(x).detach()]
    return Trial(step, checked_error(have, want, TIMM_INT8 if int8 else FLOAT), calls=5)
