"""What lets the run of any config survive a kill, a full disk and divergence."""

from typing import Any

from mmengine import Config
from mmengine.hooks import CheckpointHook

# Configs that are plain Python name the class itself, and their dumps name it in full.
_STOCK = (
    CheckpointHook,
    'CheckpointHook',
    'mmengine.CheckpointHook',
    'mmengine.hooks.CheckpointHook',
    'mmengine.hooks.checkpoint_hook.CheckpointHook',
)
_ADDED = {'finite_loss': 'mmringmo.FiniteLossHook', 'resume': 'mmringmo.ResumeHook'}


def survival_hooks(cfg: Config) -> dict[str, Any]:
    """The entries to merge into `default_hooks`. A checkpoint hook of the user's own stays."""
    hooks = cfg.get('default_hooks') or {}
    changes = {}
    if (checkpoint := hooks.get('checkpoint', {})) is not None:
        kind = checkpoint.get('type', 'CheckpointHook')
        if kind in _STOCK:
            unset = {} if 'checkpoint' in hooks else {'interval': 1}  # the runner's default
            changes['checkpoint'] = dict(type='mmringmo.CheckpointHook', **unset)
    return changes | {name: dict(type=kind) for name, kind in _ADDED.items() if name not in hooks}


def add_survival_hooks(cfg: Config) -> None:
    """A hook that the config sets to None stays off."""
    cfg.merge_from_dict({'default_hooks': survival_hooks(cfg)})
    for name in _ADDED:
        if cfg.default_hooks[name] is None:  # the runner takes None for its own hooks only
            del cfg.default_hooks[name]
