"""Shipped configs, narrowed so that a step takes a moment, and tiny data for them."""

import functools
import tempfile
from pathlib import Path

import pytest
from mmengine import Config
from mmengine.fileio import load

from mmringmo.engine.config import Options, find_config, load_config
from mmringmo.engine.data import nested_dicts
from mmringmo.environment import configs_dir
from mmringmo.prepare import prepare
from mmringmo.tasks import TASKS
from tests.support.layouts import write_download

INDEX = {model['Name']: model for model in load(configs_dir() / 'metafile.yml')['Models']}
ONE_OF_EACH = [
    'fdmim_ringmo-lite',
    'ringmo-lite_ucm',
    'reppoints_ringmo-lite_dior',
    'rotated-fcos_ringmo-lite_fair1m',
    'deeplabv3plus_ringmo-lite_potsdam',
    'diformer_ringmo-lite_levir-cd',
]
_FOLDER = tempfile.TemporaryDirectory()
_WIDTHS = {96: 8, 192: 16, 384: 32, 768: 64, 48: 8, 128: 32, 256: 32, 512: 32}
_WIDTH_KEYS = ('in_channels', 'out_channels', 'channels', 'c1_in_channels', 'c1_channels')


@functools.cache
def prepared(kind):
    """A tiny synthetic copy of the download of `kind`, prepared once per process."""
    source, out = Path(_FOLDER.name, f'{kind} download'), Path(_FOLDER.name, kind)
    prepare(kind, source, out, workers=1, **write_download(kind, source))
    return out


def small_options(config):
    """The `--cfg-options` that narrow a config."""
    cfg = Config.fromfile(find_config(config))
    options = {
        'model.backbone.embed_dims': 8,
        'model.backbone.depths': (1, 1, 1, 1),
        'model.backbone.num_heads': (1, 1, 1, 1),
        'model.backbone.init_cfg': None,
        'train_dataloader.batch_size': 2,
        'log_level': 'WARNING',
    }
    for role in ('train', 'val', 'test'):
        if cfg.get(f'{role}_dataloader'):
            options[f'{role}_dataloader.num_workers'] = 0
    for name, part in cfg.model.items():
        if not isinstance(part, dict):
            continue
        for key in filter(part.__contains__, _WIDTH_KEYS):
            width = part[key]
            narrow = (
                _WIDTHS.get(width, width) if isinstance(width, int) else [_WIDTHS[w] for w in width]
            )
            options[f'model.{name}.{key}'] = narrow
        if 'num_heads' in part:
            options[f'model.{name}.num_heads'] = (1, 1, 1, 1)
        if name == 'bbox_head':
            options['model.bbox_head.feat_channels'] = 64
            if 'RepPoints' in part.type:
                options['model.bbox_head.point_feat_channels'] = 32
    for i, step in enumerate(nested_dicts(cfg.train_dataloader.dataset.pipeline)):
        if step.get('type') == 'mmringmo.RandomView':
            options[f'train_dataloader.dataset.pipeline.{i}.size'] = 64
    return options


def task_of(name):
    return TASKS[Path(INDEX[name]['Config']).parent.name]


def small_config(name, work_dir, entries=(), **options):
    """A shipped config, narrowed and fitted to a tiny copy of its dataset."""
    pytest.importorskip(task_of(name).toolbox)
    data = prepared(INDEX[name]['Metadata'].get('Training Data', 'ucm'))
    entries = small_options(name) | dict(entries)
    return load_config(name, Options(data, work_dir, cfg_options=entries, **options))
