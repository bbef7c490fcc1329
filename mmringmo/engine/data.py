"""Fitting a config to a prepared folder: what `--data` does."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

from mmengine import Config, ConfigDict

from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.manifest import Manifest
from mmringmo.registry import DATASETS
from mmringmo.tasks import TASKS


def nested_dicts(value: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a config value, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from nested_dicts(item)


def loaders(cfg: Config) -> list[ConfigDict]:
    return list(filter(None, (cfg.get(f'{role}_dataloader') for role in ('train', 'val', 'test'))))


def prepared_datasets(cfg: Config) -> list[dict[str, Any]]:
    return [part for part in nested_dicts(loaders(cfg)) if 'role' in part and 'data_root' in part]


def apply_data(cfg: Config, root: StrPath) -> None:
    """Take paths, classes, bands and scaling from `root`, and validate if it has a val role."""
    manifest = Manifest.load(root)
    if not prepared_datasets(cfg):
        raise UserError(f'{cfg.filename} has no mmringmo dataset, so --data does not apply to it')
    _set_validation(cfg, manifest)
    for dataset in prepared_datasets(cfg):
        dataset['data_root'] = str(Path(root).resolve())
    for part in nested_dicts(cfg.model):
        if 'num_classes' in part:
            part['num_classes'] = len(manifest.classes)

    bands = manifest.bands
    cfg.model.backbone.in_channels = bands.count
    transforms = nested_dicts(prepared_datasets(cfg))
    masks = [part for part in transforms if part.get('type') == 'mmringmo.FDMIMMask']
    for scaling in (cfg.model.data_preprocessor, *masks):
        scaling.update(mean=bands.mean, std=bands.std)
        if 'bgr_to_rgb' in scaling:
            scaling['bgr_to_rgb'] = bands.count == 3


def _set_validation(cfg: Config, manifest: Manifest) -> None:
    checkpoint = cfg.default_hooks.checkpoint
    if not manifest.roles.get('val'):
        cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
        checkpoint.update(save_best=None, rule=None)
    elif cfg.get('val_dataloader') is None:
        cfg.val_dataloader = deepcopy(cfg.test_dataloader)
        cfg.val_dataloader.dataset.role = 'val'
        cfg.val_evaluator = deepcopy(cfg.test_evaluator)
        cfg.val_cfg = dict(type='mmringmo.ValLoop')
        task = TASKS[DATASETS.get(cfg.val_dataloader.dataset.type).TASKS[0]]
        checkpoint.update(
            save_best=task.metric, rule='greater' if task.higher_is_better else 'less'
        )
