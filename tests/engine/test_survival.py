"""Runs that are killed, fill their disk or diverge."""

import io
import os
import random
import resource
import signal
import time
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmringmo.cli import main
from mmringmo.datasets.load_raster import LoadRaster
from mmringmo.engine import run
from mmringmo.engine.work_dir import last_checkpoint
from mmringmo.errors import UserError
from mmringmo.weights.read import read_checkpoint
from tests.support.forks import Fork
from tests.support.small import small_config

CLASSIFIER = 'ringmo-lite_ucm'
KILLS = 20


@pytest.fixture(scope='module', autouse=True)
def warm():
    for module in (
        'mmpretrain.models',
        'mmpretrain.engine',
        'mmpretrain.visualization',
        'torch._dynamo',
    ):
        import_module(module)
    config('unused')


def config(folder, steps=3, by_epoch=False, **options):
    """Saves each step and keeps one. Nothing but the order of its images is random."""
    pipeline = [
        dict(type='mmringmo.LoadRaster'),
        dict(type='Resize', scale=32),
        dict(type='PackInputs'),
    ]
    entries = {
        'model.backbone.drop_path_rate': 0.0,
        'model.backbone.depths': (1, 1),
        'model.backbone.num_heads': (1, 1),
        'model.backbone.out_indices': (1,),
        'model.head.in_channels': 16,
        'optim_wrapper.optimizer.lr': 0.01,
        'train_dataloader.dataset.pipeline': pipeline,
        'train_dataloader.dataset.indices': [0, -1, -9, -17] if by_epoch else None,
        'default_hooks.checkpoint.max_keep_ckpts': 1,
    }
    length = {'epochs' if by_epoch else 'iters': steps}
    cfg = small_config(CLASSIFIER, folder, entries, precision='fp32', **length, **options)
    cfg.default_hooks.checkpoint.interval = 1
    return cfg


def validated(cfg):
    cfg.val_dataloader, cfg.val_evaluator = cfg.test_dataloader, cfg.test_evaluator
    cfg.val_dataloader.dataset = dict(cfg.train_dataloader.dataset, indices=[0, -1, -9, -17])
    cfg.val_cfg, cfg.train_cfg.val_interval = dict(type='mmringmo.ValLoop'), 1
    cfg.default_hooks.checkpoint.update(save_best='OA', rule='greater')
    return cfg


def die(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)


def die_in_call(target, number, last_act=lambda *_: None):
    calls = iter(range(number))
    patcher = patch(target, autospec=True)
    original = patcher.get_original()[0]

    def call(*args, **kwargs):
        if next(calls, None) is None:
            die(last_act(*args))
        return original(*args, **kwargs)

    patcher.start().side_effect = call


def step_of(checkpoint):
    return read_checkpoint(checkpoint)['meta']['iter'] if checkpoint else 0


@pytest.mark.parametrize('by_epoch', [False, True], ids=['by step', 'by epoch'])
def test_twenty_kills_end_in_the_weights_of_an_unbroken_run(by_epoch, tmp_path):
    length, rng = KILLS // 2 * (3 + 2) + 1, random.Random(by_epoch)
    cfg = validated(config(tmp_path / 'killed', length, by_epoch, resume=True))
    cfg.resume = True

    def unbroken():
        cfg.work_dir, times = str(tmp_path / 'whole'), []
        Hook.after_val = lambda *_: times.append(time.process_time())
        return run.train(cfg), times[1]

    def killed(kind, share, seconds):
        def cut_short(file):
            os.ftruncate(file, int(share * os.fstat(file).st_size))

        if kind == 'while writing':
            die_in_call('os.fsync', rng.randrange(4), cut_short)
        else:  # counted in the child's own processor time, and at the latest after two more saves
            die_in_call('mmringmo.engine.checkpoint_hook.CheckpointHook._save_checkpoint', 2)
            signal.signal(signal.SIGPROF, die)
            signal.setitimer(signal.ITIMER_PROF, share * seconds)
        run.train(cfg)

    best, seconds = Fork(unbroken).result()
    steps, torn = [0], 0
    for kind in ['while writing', 'at any time'] * (KILLS // 2):
        share = rng.random()
        attempt = Fork(lambda: killed(kind, share, seconds))  # noqa: B023
        assert attempt.result() == -signal.SIGKILL
        steps.append(step_of(last_checkpoint(cfg.work_dir)))
        torn += kind == 'while writing' and any(Path(cfg.work_dir).glob('.*.pth'))
    assert steps == sorted(steps) and len(set(steps)) > 4 and torn >= 8, (steps, torn)

    assert Fork(lambda: run.train(cfg)).result().name == best.name
    for name in (best.name, last_checkpoint(tmp_path / 'whole').name):
        weights = [read_checkpoint(tmp_path / f / name)['state_dict'] for f in ('killed', 'whole')]
        torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert not list(Path(cfg.work_dir).glob('.*'))


@pytest.mark.parametrize(
    ('target', 'number'),
    [
        ('os.fsync', 0),  # the first checkpoint
        ('mmengine.runner.ValLoop.run', 0),  # the only validation, after the last checkpoint
        ('os.fsync', 1),  # the best checkpoint
        ('os.fsync', 2),  # the last one again, which now names the best
    ],
)
def test_a_kill_round_the_only_validation_still_gives_the_best(target, number, tmp_path):
    def attempt():
        return run.train(validated(config(tmp_path, steps=1, resume=True)))

    assert Fork(lambda: (die_in_call(target, number), attempt())).result() == -signal.SIGKILL
    assert Fork(attempt).result() == tmp_path / 'best_OA_iter_1.pth'
    assert sorted(p.name for p in tmp_path.glob('*.pth')) == ['best_OA_iter_1.pth', 'iter_1.pth']


def test_a_kill_between_the_first_validation_and_the_first_checkpoint_resumes(tmp_path):
    def attempt():
        cfg = validated(config(tmp_path, resume=True))
        cfg.default_hooks.checkpoint.interval = 3
        return run.train(cfg)

    step = 'mmengine.runner.IterBasedTrainLoop.run_iter'
    assert Fork(lambda: (die_in_call(step, 1), attempt())).result() == -signal.SIGKILL
    assert Fork(attempt).result().is_file() and (tmp_path / 'iter_3.pth').is_file()


def test_resuming_loads_only_new_images_and_passes_over_a_torn_checkpoint(tmp_path):
    def images():
        cfg = config(tmp_path, steps=6, resume=True)
        cfg.default_hooks.checkpoint.max_keep_ckpts = 3
        with patch.object(LoadRaster, 'transform', autospec=True) as load:
            load.side_effect = stock
            run.train(cfg)
        return [call.args[1]['img_path'] for call in load.call_args_list]

    stock = LoadRaster.transform
    whole = Fork(images).result()
    (tmp_path / 'iter_6.pth').unlink()
    os.truncate(tmp_path / 'iter_5.pth', 5000)  # as the stock hook leaves it after a kill
    with pytest.raises(UserError, match='is not a whole checkpoint'):
        run.train(config(tmp_path, steps=6, resume=tmp_path / 'iter_5.pth'))
    assert len(whole) == 12 and Fork(images).result() == whole[8:]


def test_a_full_disk_gets_one_line_and_loses_nothing(tmp_path):
    folder, source = tmp_path / 'run', tmp_path / 'run' / 'config.py'
    folder.mkdir()
    cfg = config(folder)
    cfg.log_level = 'INFO'
    cfg.dump(source)

    def fill(room):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))

    def attempt(full_from=None):
        read, write = os.pipe()  # the limit would cut a file of output short too
        if full_from == 'the start':
            fill(0)
        elif full_from:
            Hook.before_train_iter = lambda _, runner, **__: runner.iter == 1 and fill(0)
        with open(write, 'w') as errors, redirect_stderr(errors), redirect_stdout(io.StringIO()):
            status = main(['train', str(source), '--resume'])
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        return status, os.read(read, 2**16).decode()

    for full_from in ('step 2', 'the start'):
        status, errors = Fork(lambda: attempt(full_from)).result()  # noqa: B023
        (line,) = errors.splitlines()
        assert status == 1 and line.startswith('error: cannot write')
        if full_from == 'step 2':
            assert line.endswith(f'The last good checkpoint is {folder / "iter_1.pth"}')
        assert [path.name for path in folder.glob('*.pth')] == ['iter_1.pth']
    assert Fork(attempt).result() == (0, '') and step_of(last_checkpoint(folder)) == 3


@pytest.mark.parametrize('clipped', [False, True])
def test_non_finite_gradients_of_a_finite_loss_are_never_saved(clipped, tmp_path):
    def ruin(_, runner, **__):
        if runner.iter == 1:
            runner.model.backbone.patch_embed.proj.bias.register_hook(lambda grad: grad / 0)

    cfg = config(tmp_path)
    if not clipped:
        cfg.optim_wrapper.clip_grad = None
    with patch.object(Hook, 'before_train_iter', ruin), pytest.raises(UserError) as caught:
        run.train(cfg)
    assert caught.match(
        r'gradients at iteration 2, in .*backbone.patch_embed.proj.bias, on a batch'
    )
    assert caught.match(r'\.tif.*The last good checkpoint is .*iter_1.pth$')
    assert [path.name for path in tmp_path.glob('*.pth')] == ['iter_1.pth']


def test_the_stock_runner_resumes_after_a_kill_that_emptied_its_pointer(tmp_path):
    cfg = config(tmp_path)
    cfg.default_hooks.checkpoint.max_keep_ckpts = 3
    Fork(lambda: run.train(cfg)).result()
    (tmp_path / 'iter_3.pth').unlink()
    (tmp_path / 'last_checkpoint').write_text('')
    before = (tmp_path / 'iter_2.pth').stat().st_mtime_ns
    cfg.resume = True
    Fork(lambda: bool(Runner.from_cfg(cfg).train())).result()
    assert step_of(last_checkpoint(tmp_path)) == 3
    assert (tmp_path / 'iter_2.pth').stat().st_mtime_ns == before
