import numpy as np
import pytest
import torch
from mmengine.registry import PARAM_SCHEDULERS

from mmringmo.engine import schedule
from mmringmo.engine.config import Options, load_config

STEPS = 20  # per epoch


def rates(name, monkeypatch, **length):
    """The learning rate of each step, as a share of the configured one, and the config."""
    monkeypatch.setattr(schedule, 'steps_per_epoch', lambda cfg: STEPS)
    cfg = load_config(name)
    schedule.fit_schedule(cfg, **length)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    schedulers = [PARAM_SCHEDULERS.build(dict(s, optimizer=optimizer)) for s in cfg.param_scheduler]
    assert not any(scheduler.by_epoch for scheduler in schedulers)
    found = []
    for _ in range(schedule.run_length(cfg)):
        found.append(optimizer.param_groups[0]['lr'])
        optimizer.step()
        for scheduler in schedulers:
            scheduler.step()
    return np.array(found), cfg


@pytest.mark.parametrize('length', [dict(epochs=10), dict(iters=200)])
@pytest.mark.parametrize(
    'name', ['ringmo-lite_ucm', 'reppoints_ringmo-lite_dior', 'deeplabv3plus_ringmo-lite_potsdam']
)
def test_a_shorter_run_still_warms_up_and_decays(name, length, monkeypatch):
    found, cfg = rates(name, monkeypatch, **length)
    assert len(found) == 200
    assert found[0] < 0.05 and found[-1] < 0.02
    assert found.max() > 0.95 and found.argmax() <= 21
    assert cfg.default_hooks.checkpoint.get('by_epoch', True) == ('max_epochs' in cfg.train_cfg)


def test_a_dumped_config_stretches_again(monkeypatch, tmp_path):
    rates('ringmo-lite_ucm', monkeypatch, epochs=2)[1].dump(tmp_path / 'config.py')
    again, _ = rates(tmp_path / 'config.py', monkeypatch, epochs=10)
    np.testing.assert_allclose(again, rates('ringmo-lite_ucm', monkeypatch, epochs=10)[0])


def test_an_interval_that_the_user_gives_is_not_stretched(monkeypatch):
    monkeypatch.setattr(schedule, 'steps_per_epoch', lambda cfg: STEPS)
    entries = {'default_hooks.checkpoint.interval': 5}
    cfg = load_config('ringmo-lite_ucm', Options(iters=6000, cfg_options=entries))
    assert (cfg.default_hooks.checkpoint.interval, cfg.train_cfg.val_interval) == (5, 200)


def test_milestones_keep_their_place_in_the_run(monkeypatch):
    found, _ = rates('reppoints_ringmo-lite_dior_paper', monkeypatch, epochs=3)
    np.testing.assert_allclose(found[[39, 40, 54, 55]], [1, 0.1, 0.1, 0.01])


@pytest.mark.parametrize('iters', [1, 2, 3, 7])
def test_the_shortest_runs_have_valid_rates(iters, monkeypatch):
    for name in ('ringmo-lite_ucm', 'light_ringmo-lite_levir-cd'):
        found, _ = rates(name, monkeypatch, iters=iters)
        assert len(found) == iters and ((found >= 0) & (found <= 1 + 1e-9)).all()
