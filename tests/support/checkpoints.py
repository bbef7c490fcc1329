"""A small checkpoint of each task, whose weights make every input matter."""

import functools
import tempfile
from pathlib import Path

import torch

from mmringmo.engine import run
from mmringmo.engine.config import Options, load_config
from tests.support.small import prepared, small_options

_FOLDER = tempfile.TemporaryDirectory()
CONFIGS = {
    'classify': ('ringmo-lite_ucm', 'ucm'),
    'detect': ('reppoints_ringmo-lite_dior', 'dior'),
    'detect-rotated': ('rotated-fcos_ringmo-lite_fair1m', 'fair1m'),
    'segment': ('deeplabv3plus_ringmo-lite_potsdam', 'isaid'),
    'change': ('diformer_ringmo-lite_levir-cd', 'levir-cd'),
}


def small_config(name, data, work_dir, entries=(), **options):
    entries = small_options(name) | {'model.backbone.depths': (2, 1, 1, 1)} | dict(entries)
    if 'init' in options:
        del entries['model.backbone.init_cfg']
    return load_config(name, Options(data, work_dir, iters=1, cfg_options=entries, **options))


def trained(cfg):
    path, generator = run.train(cfg), torch.Generator().manual_seed(0)
    content = torch.load(path, weights_only=False)
    for key, value in content['state_dict'].items():
        if value.ndim > 1:
            value.normal_(0, value[0].numel() ** -0.5, generator=generator)
        elif key.endswith(('cls_out.bias', 'conv_cls.bias')):
            value.fill_(-2)
    torch.save(content, path)
    return path


@functools.cache
def checkpoint(task):
    """Its config and its path, made once per process."""
    name, kind = CONFIGS[task]
    cfg = small_config(name, prepared(kind), Path(_FOLDER.name, task))
    return cfg, trained(cfg)
