"""Stopping a run that has diverged."""

from collections.abc import Mapping
from typing import Any

import torch
from mmengine.dist import all_gather_object, all_reduce, get_rank, get_world_size
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmringmo.engine.work_dir import what_is_saved
from mmringmo.errors import UserError
from mmringmo.registry import HOOKS

NAMED = 4  # the most images that a message lists


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops all processes at the first non-finite loss or weight, before it can be saved.

    Weights stand for gradients: a loss scaler skips the steps whose gradients overflow.
    """

    def before_train(self, runner: Runner) -> None:
        self.weights = {n: p for n, p in runner.model.named_parameters() if p.requires_grad}

    @torch.no_grad()
    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        losses = {name: value for name, value in (outputs or {}).items() if 'loss' in name}
        norms = torch.stack(torch._foreach_norm(list(self.weights.values())))
        total = sum(losses.values(), norms.sum())
        all_reduce(total)
        if total.isfinite():
            return

        # The weights are ruined in every process, and a loss only in the one that is to blame.
        terms = [name for name, value in losses.items() if not torch.as_tensor(value).isfinite()]
        process = f' in process {get_rank()}' if get_world_size() > 1 else ''
        where = f'at iteration {runner.iter + 1}'
        batch = _images(data_batch)
        mine = terms and f'{", ".join(terms)} {where}{process}{batch}'
        if not (fault := next(filter(None, all_gather_object(mine)), None)):
            ruined = [n for n, norm in zip(self.weights, norms, strict=True) if not norm.isfinite()]
            last = ''.join(ruined[-1:]).removeprefix('module.')
            fault = f'gradients {where}, in {len(ruined)} tensors up to {last}{batch}'
        raise UserError(
            f'non-finite {fault}: check the data, or lower the learning rate. '
            f'{what_is_saved(runner.work_dir)}'
        )


def _images(batch: Any) -> str:
    samples = batch.get('data_samples') if isinstance(batch, Mapping) else None
    paths = [str(s.img_path) for s in samples or () if getattr(s, 'img_path', None)]
    more = f' and {len(paths) - NAMED} more' if len(paths) > NAMED else ''
    return f', on a batch with {", ".join(paths[:NAMED])}{more}' if paths else ''
