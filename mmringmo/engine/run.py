"""Training and testing a config with the stock runner."""

from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import barrier
from mmengine.model import is_model_wrapper
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from mmringmo.deploy.card import CARD
from mmringmo.deploy.scoring import ScoredExport
from mmringmo.engine.description import description_of
from mmringmo.engine.processes import failing_together, join_processes
from mmringmo.engine.scores_hook import scores_of
from mmringmo.engine.survival import add_survival_hooks
from mmringmo.engine.work_dir import claim_work_dir, last_checkpoint, reporting_a_full_disk
from mmringmo.errors import UserError
from mmringmo.evaluation.scores import Scores
from mmringmo.files import StrPath, atomic
from mmringmo.weights.layouts import tensors_of
from mmringmo.weights.read import read_checkpoint


def train(cfg: Config) -> Path:
    """Train, and return the checkpoint to use: the best on validation data, or else the last."""
    cfg = deepcopy(cfg)
    add_survival_hooks(cfg)
    join_processes(cfg)
    with failing_together(), reporting_a_full_disk(cfg.work_dir):
        claim_work_dir(cfg)
    with reporting_a_full_disk(cfg.work_dir):
        runner = _build_runner(cfg, dump_as='config.py')
        runner.train()
    barrier()
    best = runner.message_hub.get_info('best_ckpt')
    return Path(best or last_checkpoint(runner.work_dir) or cfg.get('load_from') or runner.work_dir)


def test(cfg: Config, checkpoint: StrPath) -> Scores | None:
    """Score a checkpoint or an exported folder. This project's metrics return their scores, on
    the main process."""
    if Path(checkpoint, CARD).is_file():
        export = ScoredExport(checkpoint)
        content, load = export.as_checkpoint(), export.load_into
    else:
        content = read_checkpoint(checkpoint)  # the stock loader would run code from the file
        load = partial(_load, content=content, path=checkpoint)
    cfg = deepcopy(cfg)
    if (description := description_of(content)) and 'hf_branch' in cfg.model.get('backbone', {}):
        reading = description['model']['backbone'].get('hf_branch', 'depthwise')
        cfg.merge_from_dict({'model.backbone.hf_branch': reading})
    cfg.merge_from_dict({'load_from': None, 'resume': False})

    join_processes(cfg)
    runner = _build_runner(cfg, dump_as='scored_config.py')
    runner.message_hub.update_info('checkpoint', str(checkpoint))
    # Loaded at the stock moment: a hook that averages weights is not ready earlier.
    with patch.object(runner, 'load_or_resume', partial(load, runner)):
        runner.test()
    return scores_of(runner)


def _load(runner: Runner, content: dict[str, Any], path: StrPath) -> None:
    tensors = tensors_of(content)
    model = runner.model.module if is_model_wrapper(runner.model) else runner.model
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        reason = str(error).splitlines()[1].strip()[:300]
        raise UserError(
            f'{path} does not fit the model of this config ({reason}): give the config and '
            'the --data that it was trained with'
        ) from error
    runner.call_hook('after_load_checkpoint', checkpoint={**content, 'state_dict': tensors})


class _AtomicConfig(Config):
    """A run may be resumed from the very `config.py` that it then writes again."""

    def dump(self, file: StrPath | None = None) -> str | None:
        if file is None:
            return super().dump()
        with atomic(file) as path:
            return super().dump(str(path))


def _build_runner(cfg: Config, dump_as: str) -> Runner:
    if cfg.get('launcher', 'none') != 'none' and get_device() == 'cpu':
        unused = cfg.get('find_unused_parameters', False)
        as_stock = dict(broadcast_buffers=False, find_unused_parameters=unused)
        wrapper = cfg.model_wrapper_cfg = cfg.get('model_wrapper_cfg') or as_stock
        if wrapper.get('type') in (None, 'MMDistributedDataParallel'):
            cfg.model_wrapper_cfg.type = 'mmringmo.AnyDataParallel'
    # The runner dumps the config under its own name, and mim refuses a name that it finds twice.
    cfg = _AtomicConfig(cfg.to_dict(), cfg_text=cfg.text or '\n', filename=dump_as)
    return RUNNERS.build(cfg) if 'runner_type' in cfg else Runner.from_cfg(cfg)
