"""Checkpoints that are whole or absent, and that describe their model."""

import os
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

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        describe(runner, checkpoint)
