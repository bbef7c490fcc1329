"""The shipped models with random weights, saved as `train` would save them."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.registry import MODELS, init_default_scope

from mmringmo.engine.config import load_config
from mmringmo.engine.data import nested_dicts
from mmringmo.engine.description import FORMAT_VERSION, KEY
from mmringmo.manifest import Bands
from mmringmo.reports.draw import default_palette

CONFIGS = {
    'classify': 'ringmo-lite_ucm',
    'detect': 'reppoints_ringmo-lite_dior',
    'segment': 'deeplabv3plus_ringmo-lite_potsdam',
}


def random_model(task: str) -> tuple[Config, Any]:
    cfg = load_config(CONFIGS[task])
    cfg.model.backbone.init_cfg = None
    init_default_scope(cfg.default_scope)
    torch.manual_seed(0)
    model = MODELS.build(cfg.model).eval()
    for name, parameter in model.named_parameters():
        if '.hf.' in name:  # at its start the branch adds zero, which would pass any check
            torch.nn.init.normal_(parameter, std=0.1)
    return cfg, model


def save_checkpoint(path: Path, task: str, cfg: Config, model: Any, **settings: int) -> Path:
    count = next(part['num_classes'] for part in nested_dicts(cfg.model) if 'num_classes' in part)
    classes = {'classes': list(map(str, range(count))), 'palette': default_palette(count)}
    config = cfg.to_dict()
    description = classes | {
        'format_version': FORMAT_VERSION,
        'task': task,
        'bands': asdict(Bands()),
        'data_settings': settings,
        'model': config['model'],
        'test_pipeline': config['test_dataloader']['dataset']['pipeline'],
        'trained_on': [],
    }
    meta = {KEY: json.dumps(description), 'dataset_meta': classes}
    torch.save({'meta': meta, 'state_dict': model.state_dict()}, path)
    return path
