"""Two processes on gloo, joined by mmengine's own launcher."""

import contextlib
import errno
import hashlib
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import pytest
import torch
from mmengine.dist import get_rank
from mmengine.runner import Runner

from mmringmo.cli import main
from mmringmo.engine import run
from mmringmo.errors import UserError
from mmringmo.evaluation.scores import ScoreMetric
from mmringmo.models.fdmim import FDMIM
from mmringmo.weights.read import read_checkpoint
from tests.support.forks import Fork, on_two_ranks
from tests.support.small import ONE_OF_EACH, small_config, task_of

FDMIM_CONFIG, CLASSIFIER, REPPOINTS, _, DEEPLAB, _ = ONE_OF_EACH
FRUGAL = {'model.backbone.with_cp': True, 'model.backbone.frozen_stages': 2}
SAMPLES = 3  # to be scored: two processes cannot share them evenly
STEM = 'backbone.patch_embed.proj.weight'


@pytest.fixture(scope='module', autouse=True)
def warm(tmp_path_factory):
    """What the children would otherwise each import and prepare."""
    for name in ONE_OF_EACH:
        if find_spec(toolbox := task_of(name).toolbox):
            for part in ('models', 'datasets', 'evaluation', 'visualization'):
                import_module(f'{toolbox}.{part}')
            small_config(name, 'unused')
    import_module('torch._dynamo')
    import_module('mmringmo.reports.confusion')
    with pytest.MonkeyPatch.context() as context:
        context.chdir(tmp_path_factory.mktemp('cwd'))  # mmengine gathers results through it
        yield


@contextlib.contextmanager
def spy(owner, name):
    """The calls of a method, which still runs."""
    with patch.object(owner, name, autospec=True, side_effect=getattr(owner, name)) as method:
        yield method.call_args_list


def train(name, folder, entries=(), launcher='pytorch', **options):
    """The checkpoint, and the runner as training left it."""
    cfg = small_config(name, folder, entries, launcher=launcher, **{'iters': 3, **options})
    with spy(Runner, 'train') as calls:
        return run.train(cfg), calls[0].args[0]


def score(name, folder, checkpoint, launcher):
    """The scores, and each sample's result that they come from."""
    entries = {'test_dataloader.dataset.indices': SAMPLES}
    if task_of(name).metric == 'AP50':
        entries['model.test_cfg'] = dict(score_thr=0.0, nms_pre=20)
    cfg = small_config(name, folder, entries, launcher=launcher, split='train')
    with spy(ScoreMetric, 'compute_metrics') as calls:
        scores = run.test(cfg, checkpoint)
    return scores and (asdict(scores), calls[0].args[1])


def weights_of(runner):
    return {name: p.detach().numpy() for name, p in runner.model.module.named_parameters()}


def assert_close(first, second):
    if isinstance(first, dict):
        assert first.keys() == second.keys()
        first, second = list(first.values()), list(second.values())
    if isinstance(first, list | tuple):
        for pair in zip(first, second, strict=True):
            assert_close(*pair)
    elif first is None or isinstance(first, str):
        assert first == second
    else:
        assert first == pytest.approx(second, rel=1e-5)


@pytest.mark.parametrize('name', ONE_OF_EACH)
def test_two_processes_train_and_then_score_as_one_does(name, tmp_path):
    pytest.importorskip(task_of(name).toolbox)

    def work():
        checkpoint, plain = train(name, tmp_path / 'plain')
        _, frugal = train(name, tmp_path / 'frugal', FRUGAL)
        scored = score(name, tmp_path / 'two', checkpoint, 'pytorch')
        return checkpoint, weights_of(plain), weights_of(frugal), scored

    (checkpoint, plain, frugal, two), (*theirs, nothing) = on_two_ranks(work)
    np.testing.assert_equal([checkpoint, plain, frugal], theirs)
    np.testing.assert_equal(read_checkpoint(checkpoint)['state_dict'][STEM].numpy(), plain[STEM])
    # Both runs start from one seed. Biases start at zero, and stay there only if frozen.
    first, last = 'backbone.patch_embed.norm.bias', 'backbone.norm3.bias'
    assert plain[first].any() and not frugal[first].any() and frugal[last].any()

    one = Fork(lambda: score(name, tmp_path / 'one', checkpoint, 'none')).result()
    assert nothing is None and len(two[1]) == SAMPLES
    assert_close(two, one)


def test_a_neck_that_skips_a_stage_and_synchronised_norms_need_no_setting(tmp_path):
    skipping = {
        'model.backbone.out_indices': (0, 1, 2, 3),
        'model.neck.in_channels': [8, 16, 32, 64],
        'model.neck.start_level': 1,
        'model.neck.norm_cfg': dict(type='SyncBN'),
        'model.backbone.with_cp': True,
    }
    np.testing.assert_equal(
        *on_two_ranks(lambda: weights_of(train(REPPOINTS, tmp_path, skipping)[1]))
    )


def test_validation_scores_the_statistics_that_are_saved(tmp_path):
    def work():
        checkpoint, runner = train(ONE_OF_EACH[-1], tmp_path)
        state = runner.model.module.state_dict()
        saved = read_checkpoint(checkpoint)['state_dict']
        return [torch.equal(saved[key], state[key]) for key in saved if 'running_mean' in key]

    first, second = on_two_ranks(work)
    assert first and all(first + second)


def test_the_learning_rate_follows_the_total_batch(tmp_path):
    def rate(folder, launcher='pytorch', entries=(), **options):
        _, runner = train(CLASSIFIER, tmp_path / folder, entries, launcher, iters=1, **options)
        return runner.optim_wrapper.optimizer.param_groups[0]['initial_lr']

    two = on_two_ranks(lambda: [rate('a'), rate('b', entries={'auto_scale_lr.enable': False})])
    assert two[0] == two[1] == pytest.approx([1e-4 * 2 * 2 / 32, 1e-4])
    one = Fork(lambda: [rate('c', 'none'), rate('d', 'none', auto_scale_lr=True)]).result()
    assert one == pytest.approx([1e-4, 1e-4 * 2 / 32])


@pytest.mark.parametrize('workers', [None, 0, 2], ids=['in the model', 'no workers', 'workers'])
def test_no_rank_worker_or_resumed_run_repeats_a_mask_but_one_seed_repeats_all(workers, tmp_path):
    pipeline = [
        dict(type='mmringmo.LoadRaster'),
        dict(type='Resize', scale=64),
        *([] if workers is None else [dict(type='mmringmo.FDMIMMask')]),
        dict(type='PackInputs', algorithm_keys=['target']),
    ]

    def masks(folder, **options):
        entries = {
            'train_dataloader.dataset.pipeline': pipeline,
            'train_dataloader.num_workers': workers or 0,
        }
        cfg = small_config(
            FDMIM_CONFIG, tmp_path / folder, entries, launcher='pytorch', iters=4, **options
        )
        cfg.default_hooks.checkpoint.interval = 2
        with spy(FDMIM, 'forward') as calls:
            run.train(cfg)
        return [hashlib.sha1(m.numpy()).digest() for c in calls for m in c.kwargs['masks']]

    def work():
        with spy(Runner, 'train'):  # keeps the loaders: collecting one waits 5 s for each worker
            return masks('a'), masks('b'), masks('c', resume=tmp_path / 'a/iter_2.pth')

    (first, again, resumed), (second, second_again, second_resumed) = on_two_ranks(work)
    assert (first, second) == (again, second_again)
    assert len({*first, *second}) == 16
    assert len({*first[:4], *resumed, *second[:4], *second_resumed}) == 16
    weights = [read_checkpoint(tmp_path / f'{name}/iter_4.pth')['state_dict'] for name in 'ab']
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_fault_in_one_process_stops_both_with_one_message(tmp_path):
    def stopped(folder, fault, guilty):
        cfg = small_config(DEEPLAB, tmp_path / folder, launcher='pytorch', iters=3)
        cfg.default_hooks.checkpoint.update(interval=1, max_keep_ckpts=1)
        fault = fault if get_rank() == guilty else contextlib.nullcontext()
        with fault, pytest.raises(UserError) as caught:
            run.train(cfg)
        return str(caught.value)

    def work():
        from mmseg.models import EncoderDecoder

        factors, stock = iter([1, torch.nan]), EncoderDecoder.extract_feat

        def features(model, images):
            return stock(model, images * next(factors))

        full = patch('os.fsync', side_effect=[None, OSError(errno.ENOSPC, 'No space left')])
        run.join_processes(small_config(DEEPLAB, 'unused', launcher='pytorch'))
        diverge = patch.object(EncoderDecoder, 'extract_feat', features)
        return stopped('nan', diverge, guilty=1), stopped('full', full, guilty=0)

    first, second = on_two_ranks(work)
    assert first == second
    assert 'decode.loss_ce' in first[0] and 'at iteration 2 in process 1, on a batch' in first[0]
    assert 'No space left' in first[1]
    for message, folder in zip(first, ('nan', 'full'), strict=True):
        (saved,) = (tmp_path / folder).glob('*.pth')
        assert saved.name == 'iter_1.pth' and message.endswith(str(saved))


@pytest.mark.parametrize(
    ('launcher', 'variables', 'message'),
    [
        ('pytorch', {}, 'start it with torchrun'),
        ('slurm', {}, 'start it with srun'),
        ('none', {'TORCHELASTIC_RUN_ID': 'a', 'WORLD_SIZE': '2'}, 'add `--launcher pytorch`'),
    ],
)
def test_a_launcher_that_does_not_fit_is_named(launcher, variables, message, monkeypatch, capsys):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(['train', CLASSIFIER, '--launcher', launcher]) == 1
    assert message in capsys.readouterr().err
