"""What lets the run of any config survive a kill, a full disk and divergence."""

from typing import Any

from mmengine import Config


def survival_hooks(cfg: Config) -> dict[str, Any]:
    """The entries to merge into `default_hooks`. A checkpoint hook of the user's own stays."""
    hooks = cfg.get('default_hooks') or {}
    changes = {}
    if (checkpoint := hooks.get('checkpoint', {})) is not None:
        kind = checkpoint.get('type', 'CheckpointHook')
        if kind in ('CheckpointHook', 'mmengine.CheckpointHook') or _is_stock_class(kind):
            unset = {} if 'checkpoint' in hooks else {'interval': 1}  # the runner's default
            changes['checkpoint'] = dict(type='mmringmo.CheckpointHook', **unset)
    if 'finite_loss' not in hooks:
        changes['finite_loss'] = dict(type='mmringmo.FiniteLossHook')
    return changes


def _is_stock_class(kind: Any) -> bool:
    """Configs that are plain Python name a class, not a string."""
    from mmengine.hooks import CheckpointHook

    return kind is CheckpointHook
