"""Changing the length of a run, with its learning-rate schedule: `--epochs` and `--iters`."""

import math
from typing import Any

from mmengine import Config, ConfigDict
from mmengine.registry import DATASETS, DefaultScope

from mmringmo.engine.processes import processes

WARMUP_SHARE = 0.1  # the most of a run that a warm-up given in iterations may take


def steps_per_epoch(cfg: Config) -> int:
    loader = cfg.train_dataloader
    with DefaultScope.overwrite_default_scope(cfg.get('default_scope')):
        samples = len(DATASETS.build(loader.dataset))
    steps = math.ceil(samples / processes(cfg)) / loader.batch_size
    return max(1, math.floor(steps) if loader.get('drop_last') else math.ceil(steps))


def run_length(cfg: Config) -> int:
    """The number of training steps."""
    loop = cfg.train_cfg
    return loop.max_epochs * steps_per_epoch(cfg) if 'max_epochs' in loop else loop.max_iters


def fit_schedule(cfg: Config, epochs: int | None = None, iters: int | None = None) -> None:
    """Run for `epochs` or `iters`, if given, and stretch the schedulers to the run, per step."""
    loop, steps = cfg.train_cfg, steps_per_epoch(cfg)
    by_epoch = 'max_epochs' in loop
    old = loop.max_epochs * steps if by_epoch else loop.max_iters
    new = iters or (epochs * steps if epochs else old)

    schedulers = cfg.get('param_scheduler') or []
    for scheduler in [schedulers] if isinstance(schedulers, dict) else schedulers:
        in_epochs = scheduler.get('by_epoch', True)
        _stretch(scheduler, new / old * (steps if in_epochs else 1))
        warms_up = scheduler['type'] == 'LinearLR' and not scheduler.get('begin')
        if warms_up and by_epoch and not in_epochs:
            # Hundreds of steps suit a benchmark, but can outlast a whole run on a small dataset.
            scheduler['end'] = max(2, min(scheduler['end'], round(WARMUP_SHARE * new)))

    hooks = cfg.setdefault('default_hooks', ConfigDict())
    checkpoint = hooks.setdefault('checkpoint', ConfigDict(type='CheckpointHook')) or ConfigDict()
    unit = steps if by_epoch else 1
    if by_epoch and not iters:
        loop.max_epochs, scale = new // steps, new / old
    else:
        scale = unit * new / old
        loop.update(type='IterBasedTrainLoop', max_iters=new)
        loop.pop('by_epoch', None)
        loop.pop('max_epochs', None)
        cfg.train_dataloader.sampler = dict(type='InfiniteSampler', shuffle=True)
        cfg.merge_from_dict({'log_processor.by_epoch': False})
        checkpoint.by_epoch = False
    # A shorter run is not validated or saved more often than once an epoch or every 100 steps.
    shortest = 1 if 'max_epochs' in loop else 100
    if new != old or by_epoch != ('max_epochs' in loop):
        for part, key in ((loop, 'val_interval'), (checkpoint, 'interval')):
            part[key] = max(shortest, round(part.get(key, 1) * scale))
        if 'val_begin' in loop:
            loop.val_begin = round(loop.val_begin * scale)
        if loop.get('dynamic_intervals'):
            loop.dynamic_intervals = [
                (round(start * scale), max(shortest, round(interval * scale)))
                for start, interval in loop.dynamic_intervals
            ]


def _stretch(scheduler: dict[str, Any], factor: float) -> None:
    scheduler['by_epoch'] = False
    scheduler.pop('convert_to_iter_based', None)
    for key in ('begin', 'end', 'T_max', 'step_size'):
        if scheduler.get(key):
            scheduler[key] = max(1, round(scheduler[key] * factor))
    if 'milestones' in scheduler:
        scheduler['milestones'] = [round(step * factor) for step in scheduler['milestones']]
    if 'end' in scheduler:  # the stock schedulers divide by end - begin - 1
        scheduler['end'] = max(scheduler['end'], scheduler.get('begin', 0) + 2)
