"""Training and testing a config with the stock runner."""

import os
from copy import deepcopy
from pathlib import Path

from mmengine import Config
from mmengine.dist import barrier
from mmengine.model import is_model_wrapper
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from mmringmo.engine.description import description_of
from mmringmo.engine.scores_hook import scores_of
from mmringmo.engine.work_dir import claim_work_dir, last_checkpoint
from mmringmo.errors import UserError
from mmringmo.evaluation.scores import Scores
from mmringmo.files import StrPath
from mmringmo.weights.layouts import tensors_of
from mmringmo.weights.read import read_checkpoint


def launched_as_main() -> bool:
    """Whether this is the first process, before any runner has joined them into a group."""
    return int(os.environ.get('RANK') or os.environ.get('SLURM_PROCID') or 0) == 0


def train(cfg: Config) -> Path:
    """Train, and return the checkpoint to use: the best on validation data, or else the last."""
    cfg = deepcopy(cfg)
    claim_work_dir(cfg, launched_as_main())
    runner = _build_runner(cfg, dump_as='config.py')
    runner.train()
    barrier()
    best = runner.message_hub.get_info('best_ckpt')
    return Path(best or last_checkpoint(runner.work_dir) or cfg.get('load_from') or runner.work_dir)


def test(cfg: Config, checkpoint: StrPath) -> Scores | None:
    """Score a checkpoint. Scores are returned on the main process, by this project's metrics."""
    content = read_checkpoint(checkpoint)  # the stock loader would run code from the file
    cfg = deepcopy(cfg)
    if (description := description_of(content)) and 'hf_branch' in cfg.model.get('backbone', {}):
        reading = description['model']['backbone'].get('hf_branch', 'depthwise')
        cfg.merge_from_dict({'model.backbone.hf_branch': reading})
    cfg.merge_from_dict({'load_from': None, 'resume': False})

    runner = _build_runner(cfg, dump_as='scored_config.py')
    runner.call_hook('after_load_checkpoint', checkpoint=content)
    runner.message_hub.update_info('checkpoint', str(checkpoint))
    model = runner.model.module if is_model_wrapper(runner.model) else runner.model
    try:
        model.load_state_dict(tensors_of(content))
    except RuntimeError as error:
        reason = str(error).splitlines()[1].strip()[:300]
        raise UserError(
            f'{checkpoint} does not fit the model of this config ({reason}): give the config and '
            'the --data that it was trained with'
        ) from error
    runner.test()
    return scores_of(runner)


def _build_runner(cfg: Config, dump_as: str) -> Runner:
    # The runner dumps the config under its own name, and mim refuses a name that it finds twice.
    cfg = Config(cfg.to_dict(), cfg_text=cfg.text or '\n', filename=dump_as)
    return RUNNERS.build(cfg) if 'runner_type' in cfg else Runner.from_cfg(cfg)
