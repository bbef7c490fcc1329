"""Stopping a run that has diverged."""

import math
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmringmo.errors import UserError
from mmringmo.registry import HOOKS


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops at the first non-finite loss, before a checkpoint of the ruined weights is saved."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not math.isfinite(outputs['loss'].item()):
            terms = [name for name, value in outputs.items() if not value.isfinite().all()]
            images = [getattr(s, 'img_path', '?') for s in data_batch.get('data_samples', [])]
            raise UserError(
                f'non-finite {", ".join(terms)} at iteration {runner.iter + 1}, on a batch with '
                f'{", ".join(images[:4])}: check these images, or lower the learning rate'
            )
