"""Taking a resumed run up where it stopped."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, Runner
from torch import nn

from mmringmo.engine.checkpoint_hook import best_checkpoints
from mmringmo.registry import HOOKS


@HOOKS.register_module()
class ResumeHook(Hook):
    """Makes up for a validation that was cut short, and skips used data without loading it."""

    priority = 'LOWEST'  # validation needs the other hooks to be ready

    def before_train(self, runner: Runner) -> None:
        loop = runner.train_loop
        if not isinstance(loop, EpochBasedTrainLoop | IterBasedTrainLoop) or not runner.iter:
            return
        if _missed_validation(runner):
            runner.val_loop.run()
        if isinstance(loop, IterBasedTrainLoop):
            _skip_used_data(runner)


def _missed_validation(runner: Runner) -> bool:
    """A step is saved before it is validated, and again after that only if it was the best."""
    loop = runner.train_loop
    by_epoch = isinstance(loop, EpochBasedTrainLoop)
    step, last = (loop.epoch, loop.max_epochs) if by_epoch else (loop.iter, loop.max_iters)
    due = step >= loop.val_begin and (step % loop.val_interval == 0 or step == last)
    was_best = any(Path(p).stem.endswith(f'_{step}') for p in best_checkpoints(runner).values())
    return runner.val_loop is not None and due and not was_best


def _skip_used_data(runner: Runner) -> None:
    loop, loader = runner.train_loop, runner.train_dataloader
    sampler = getattr(loader.batch_sampler, 'sampler', None)
    if not isinstance(sampler, InfiniteSampler):
        return  # the stock loop reads through the data, and says so
    used = runner.iter * loader.batch_sampler.batch_size
    sampler.indices = islice(sampler._indices_of_rank(), used, None)
    loader._iterator = None  # workers that have started hold the first batches
    loop.dataloader_iterator = _AlreadySkipped(type(loop.dataloader_iterator)(loader), runner.model)


class _AlreadySkipped:
    """Batches that the stock loop's own skipping leaves untouched, however its release skips.

    The loop skips before it first puts the model into training mode.
    """

    def __init__(self, batches: Iterator[Any], model: nn.Module) -> None:
        self.batches, self.model = batches, model
        model.training = False

    def __next__(self) -> Any:
        return next(self.batches) if self.model.training else None

    def skip_iter(self, steps: int) -> None:
        pass
