"""Refusing a model, data and checkpoint that do not belong together."""

from dataclasses import asdict
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmringmo.datasets.prepared import PreparedDataset
from mmringmo.engine.data import nested_dicts
from mmringmo.engine.description import description_of
from mmringmo.errors import UserError
from mmringmo.registry import HOOKS


@HOOKS.register_module()
class DataCheckHook(Hook):
    """Stops mismatches that would otherwise give a wrong score or an obscure error."""

    priority = 'VERY_HIGH'
    description: dict[str, Any] | None = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.description = description_of(checkpoint)

    def before_train(self, runner: Runner) -> None:
        loader = runner.train_dataloader
        if len(loader) == 0:
            raise UserError(
                f'the {len(loader.dataset)} training samples do not fill one batch: '
                'lower --batch-size'
            )
        if isinstance(loader.dataset, PreparedDataset):
            _check_model(runner, loader.dataset)
            if runner.iter > 0:  # resumed; a checkpoint that is fine-tuned may have other classes
                self._check_checkpoint(loader.dataset)

    def before_test(self, runner: Runner) -> None:
        if isinstance(dataset := runner.test_dataloader.dataset, PreparedDataset):
            _check_model(runner, dataset)
            self._check_checkpoint(dataset)

    def _check_checkpoint(self, dataset: PreparedDataset) -> None:
        if self.description is None:
            return
        given = {'bands': asdict(dataset.manifest.bands)}
        if dataset.TASKS[0] != 'pretrain':
            given |= {'classes': dataset.manifest.classes, 'resplit': dataset.resplit}
        for name, value in given.items():
            if self.description[name] != value:
                raise UserError(
                    f'the checkpoint was trained with {name} {self.description[name]}, but '
                    f'{dataset.data_root} is read with {value}: use the data and the config.py '
                    'that it was trained with'
                )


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
