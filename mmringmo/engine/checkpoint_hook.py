"""Checkpoints that are whole or absent, and that describe their model."""

import os
from pathlib import Path
from typing import Any

from mmengine import hooks
from mmengine.fileio import LocalBackend, register_backend
from mmengine.runner import Runner

from mmringmo.engine.description import describe
from mmringmo.files import StrPath, atomic
from mmringmo.registry import HOOKS


@register_backend('mmringmo-atomic')
class _AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: StrPath) -> None:
        with atomic(filepath) as partial, partial.open('wb') as file:
            file.write(obj)
            file.flush()
            os.fsync(file.fileno())


@HOOKS.register_module()
class CheckpointHook(hooks.CheckpointHook):
    """The stock hook, writing atomically and adding the model's description."""

    def __init__(self, **kwargs: Any) -> None:
        if '://' not in str(kwargs.get('out_dir')):
            kwargs.setdefault('backend_args', {'backend': 'mmringmo-atomic'})
        super().__init__(**kwargs)

    def before_train(self, runner: Runner) -> None:
        # A resumed run inherits the path of its best checkpoint, and deletes that file when it
        # finds a better one. The run may have been moved or copied since.
        if self.out_dir is None and (best := runner.message_hub.get_info('best_ckpt')):
            here = Path(runner.work_dir, Path(best).name)
            if here.is_file():
                runner.message_hub.update_info('best_ckpt', str(here))
            else:
                runner.message_hub.pop_info('best_ckpt')
                runner.message_hub.pop_info('best_score')
        super().before_train(runner)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        describe(runner, checkpoint)
