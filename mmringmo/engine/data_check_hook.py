"""Refusing a model, data and checkpoint that do not belong together."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.optim import BaseOptimWrapper
from mmengine.runner import Runner

from mmringmo.datasets.prepared import PreparedDataset
from mmringmo.engine.data import nested_dicts
from mmringmo.engine.description import description_of
from mmringmo.errors import UserError
from mmringmo.manifest import Bands
from mmringmo.registry import HOOKS

# The starts of the config keys that do not change what trained weights compute.
_FREE_KEYS = (
    *('init_cfg', 'train_cfg', 'test_cfg', 'loss', 'drop', 'jitter', 'corruption'),
    *('frozen_stages', 'with_cp', 'fused', 'non_blocking'),
)
_AS_TRAINED = 'use the data and the config.py that it was trained with'


@HOOKS.register_module()
class DataCheckHook(Hook):
    """Stops mismatches that would otherwise give a wrong score or an obscure error."""

    priority = 'VERY_HIGH'
    description: dict[str, Any] | None = None
    training = False

    def before_run(self, runner: Runner) -> None:
        self.training = isinstance(
            runner.optim_wrapper, BaseOptimWrapper
        )  # only training builds it

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.description = description_of(checkpoint)
        # A checkpoint that is only fine-tuned may come from any data and schedule.
        if self.training and runner.cfg.get('resume'):
            self._check_resume(runner, checkpoint)

    def before_train(self, runner: Runner) -> None:
        loader = runner.train_dataloader
        if len(loader) == 0:
            raise UserError(
                f'the {len(loader.dataset)} training samples do not fill one batch: '
                'lower --batch-size'
            )
        if isinstance(loader.dataset, PreparedDataset):
            _check_model(runner, loader.dataset)

    def before_test(self, runner: Runner) -> None:
        if not isinstance(dataset := runner.test_dataloader.dataset, PreparedDataset):
            return
        _check_model(runner, dataset)
        if self.description is None:
            return
        _check_checkpoint(self.description, runner, dataset)
        if dataset.manifest.holds_out(dataset.splits):
            seen = set(self.description['trained_on']).intersection(dataset.scene_marks)
            if seen:
                raise UserError(
                    f'the checkpoint was trained on {len(seen)} of the {len(dataset.scene_marks)} '
                    f'images to be scored in {dataset.data_root}: {_AS_TRAINED}'
                )

    def _check_resume(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        afresh = 'or start a new run from it with `--cfg-options load_from=CHECKPOINT`'
        if 'optimizer' not in checkpoint:
            raise UserError(f'the checkpoint holds no optimiser: resume the last one, {afresh}')
        dataset = runner.train_dataloader.dataset
        if self.description is None or not isinstance(dataset, PreparedDataset):
            return
        _check_checkpoint(self.description, runner, dataset)
        if self.description['trained_on'] != dataset.scene_marks:
            raise UserError(f'the checkpoint was trained on other images: {_AS_TRAINED}, {afresh}')
        # Resuming restores the old learning-rate schedule, which fits the old length only.
        if self.description['steps'] != runner.max_iters:
            raise UserError(
                f'the checkpoint is from a run of {self.description["steps"]} steps, and this one '
                f'has {runner.max_iters}: repeat its length, batch size and processes, {afresh}'
            )


def _check_checkpoint(trained: dict[str, Any], runner: Runner, dataset: PreparedDataset) -> None:
    manifest = dataset.manifest
    model = json.loads(json.dumps(runner.cfg.to_dict()['model'], default=str))
    pairs: list[tuple[str, Any, Any]] = [('bands', trained['bands'], asdict(manifest.bands))]
    if dataset.TASKS[0] != 'pretrain':
        pairs.append(('classes', trained['classes'], manifest.classes))
    choices = trained['data_settings'].get('bands'), manifest.settings.get('bands')
    if all(isinstance(choice, str) for choice in choices):  # band numbers depend on the source
        pairs.append(('bands', choices[0], choices[1]))
    for name, then, now in (*pairs, *_shared_entries('model', trained['model'], model)):
        if then != now:
            raise UserError(
                f'the checkpoint was trained with {name} {then}, not {now}: {_AS_TRAINED}'
            )


def _shared_entries(name: str, first: Any, second: Any) -> Iterator[tuple[str, Any, Any]]:
    if not isinstance(first, dict) or not isinstance(second, dict):
        yield name, first, second
        return
    for key in first:
        if key in second and not key.startswith(_FREE_KEYS):
            yield from _shared_entries(f'{name}.{key}', first[key], second[key])


def _check_model(runner: Runner, dataset: PreparedDataset) -> None:
    model, manifest = runner.cfg.model, dataset.manifest
    fix = f'pass `--data {dataset.data_root}` to `mim train mmringmo` or `mim test mmringmo`'
    for part in nested_dicts(model):
        if part.get('num_classes') not in (None, len(manifest.classes)):
            raise UserError(
                f'the model has {part["num_classes"]} classes and the data '
                f'{len(manifest.classes)}: {fix}'
            )
    bands = model.get('backbone', {}).get('in_channels', 3)
    if bands != manifest.bands.count:
        raise UserError(f'the model has {bands} bands and the data {manifest.bands.count}: {fix}')
    mean = (model.get('data_preprocessor') or {}).get('mean') or Bands().mean
    if manifest.bands.dtype != 'uint8' and np.array_equal(mean, Bands().mean):
        raise UserError(
            f'the model scales 8-bit images, and the data is {manifest.bands.dtype}: {fix}'
        )
