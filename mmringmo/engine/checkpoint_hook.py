"""Checkpoints that are whole or absent, and that describe their model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mmengine import hooks
from mmengine.dist import barrier, is_main_process
from mmengine.fileio import LocalBackend, register_backend
from mmengine.runner import Runner

from mmringmo.engine.description import describe
from mmringmo.engine.processes import failing_together
from mmringmo.engine.work_dir import last_checkpoint, point_at_last, reporting_a_full_disk
from mmringmo.files import StrPath, atomic
from mmringmo.registry import HOOKS


def best_checkpoints(runner: Runner) -> dict[str, str]:
    """The best checkpoint for each score of `save_best`, under its key in the message hub."""
    return {k: v for k, v in runner.message_hub.runtime_info.items() if k.startswith('best_ckpt')}


@register_backend('mmringmo-atomic')
class _AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: StrPath) -> None:
        with atomic(filepath) as partial, partial.open('wb') as file:
            file.write(obj)
            file.flush()
            os.fsync(file.fileno())


@HOOKS.register_module()
class CheckpointHook(hooks.CheckpointHook):
    """The stock hook, writing atomically, deleting last, and adding the model's description."""

    def __init__(self, **kwargs: Any) -> None:
        own_storage = kwargs.get('backend_args') or kwargs.get('file_client_args')
        if not own_storage and '://' not in str(kwargs.get('out_dir')):
            kwargs['backend_args'] = {'backend': 'mmringmo-atomic'}
        super().__init__(**kwargs)

    def before_run(self, runner: Runner) -> None:
        if runner.cfg.get('resume'):  # in a toolbox's own script, nothing else has done so
            point_at_last(runner.work_dir)
            barrier()

    def before_train(self, runner: Runner) -> None:
        # A resumed run inherits the paths of its best checkpoints, and deletes those files when it
        # finds better ones. The run may have been moved or copied since.
        hub = runner.message_hub
        for key, best in best_checkpoints(runner).items() if self.out_dir is None else ():
            if (here := Path(runner.work_dir, Path(best).name)).is_file():
                hub.update_info(key, str(here))
            else:
                hub.pop_info(key)
                hub.pop_info(key.replace('best_ckpt', 'best_score', 1))
        super().before_train(runner)
        if runner.iter and (last := last_checkpoint(runner.work_dir)):
            self.last_ckpt = str(last)
        if is_main_process():
            for leftover in Path(self.out_dir).glob('.*.partial.pth'):
                leftover.unlink()

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        describe(runner, checkpoint)

    def _save_checkpoint(self, runner: Runner) -> None:
        with self._saving(runner):
            super()._save_checkpoint(runner)

    def _save_best_checkpoint(self, runner: Runner, metrics: dict[str, float]) -> None:
        with self._saving(runner):
            if self.save_best and self.last_ckpt is None and (self.interval > 0 or self.save_last):
                # The best holds no optimiser, so it is never all that a kill leaves.
                step = runner.epoch if self.by_epoch else runner.iter
                meta = dict(epoch=runner.epoch, iter=runner.iter)
                self._save_checkpoint_with_step(runner, step, meta)
            super()._save_best_checkpoint(runner, metrics)

    @contextmanager
    def _saving(self, runner: Runner) -> Iterator[None]:
        """The stock hook deletes a checkpoint before it writes the one that replaces it."""
        replaced: list[str] = []
        with failing_together(), reporting_a_full_disk(runner.work_dir):
            with patch.object(self.file_backend, 'remove', replaced.append):
                yield
            # A name comes again where the hook counts epochs and the loop steps.
            for path in set(replaced) - set(best_checkpoints(runner).values()):
                self.file_backend.remove(path)
