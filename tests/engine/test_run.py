import json
import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import rasterio
import torch
from mmengine.runner import Runner
from PIL import Image
from sklearn import metrics

from mmringmo.cli import main
from mmringmo.engine import run
from mmringmo.engine.config import Options, load_config
from mmringmo.engine.description import description_of
from mmringmo.errors import UserError
from mmringmo.evaluation.overall_accuracy import OverallAccuracy
from mmringmo.manifest import index_path
from mmringmo.prepare import prepare
from mmringmo.weights.read import read_checkpoint
from tests.support.small import prepared, small_options

CLASSIFIER, FDMIM = 'ringmo-lite_ucm', 'fdmim_ringmo-lite'


def config(data, work_dir, name=CLASSIFIER, entries=(), **options):
    entries = small_options(name) | dict(entries)
    if 'init' in options:
        del entries['model.backbone.init_cfg']
    options = {'iters': 2, **options}
    return load_config(name, Options(data, work_dir, cfg_options=entries, **options))


def folders(root, classes, bands=3, dtype='uint8', **options):
    """Prepared noise images whose brightness gives their class."""
    rng = np.random.default_rng(0)
    for label, name in enumerate(classes):
        (root / 'source' / name).mkdir(parents=True)
        for i in range(10):
            pixels = (rng.random((bands, 32, 32)) + 2 * label) * (60 if dtype == 'uint8' else 1300)
            profile = dict(width=32, height=32, count=bands, dtype=dtype, photometric='minisblack')
            with rasterio.open(root / 'source' / name / f'{i}.tif', 'w', **profile) as file:
                file.write(pixels.astype(dtype))
    prepare('folders', root / 'source', root / 'data', **options)
    return root / 'data'


@pytest.fixture(scope='module')
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp('trained')
    data = folders(root, ['$a_{', "b' [red]"])
    return data, run.train(config(data, root / 'run', hf_branch='none'))


def test_the_checkpoint_describes_itself_and_test_takes_its_branch(trained, tmp_path):
    data, checkpoint = trained
    description = description_of(read_checkpoint(checkpoint))
    assert (description['format_version'], description['task']) == (1, 'classify')
    assert description['classes'] == ['$a_{', "b' [red]"]
    scores = run.test(config(data, tmp_path), checkpoint)
    assert "b' [red]" in str(scores)
    assert json.loads((tmp_path / 'scores.json').read_text())['overall'] == scores.overall
    assert (tmp_path / 'confusion.png').is_file()


def test_a_score_on_training_data_says_so(trained, tmp_path):
    data, checkpoint = trained
    assert 'no held-out score' in str(run.test(config(data, tmp_path, split='train'), checkpoint))


def test_a_finished_run_is_not_overwritten(trained):
    data, checkpoint = trained
    with pytest.raises(UserError, match='--resume'):
        run.train(config(data, checkpoint.parent))


def test_other_classes_are_refused(trained, tmp_path):
    with pytest.raises(UserError, match='trained with classes'):
        run.test(config(folders(tmp_path / 'two', 'cd'), tmp_path), trained[1])
    with pytest.raises(UserError, match='does not fit the model'):
        run.test(config(prepared('aid'), tmp_path), trained[1])
    with pytest.raises(UserError, match='has 21 classes and the data 2'):
        run.train(config(trained[0], tmp_path, entries={'model.head.num_classes': 21}))


def test_testing_runs_no_code_from_the_checkpoint(trained, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / 'ran'),)

    content = torch.load(trained[1], weights_only=False)
    torch.save(content | {'extra': MakesFolder()}, tmp_path / 'shared.pth')
    assert run.test(config(trained[0], tmp_path), tmp_path / 'shared.pth').overall
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('bands', [1, 5])
def test_16_bit_bands_pretrain_and_fine_tune_with_validation(bands, tmp_path):
    data = folders(tmp_path, 'ab', bands, 'uint16', train_ratio=0.6, val_ratio=0.2)
    pretrained = run.train(config(data, tmp_path / 'fdmim', FDMIM))
    entries = {'optim_wrapper.optimizer.lr': 3e-3}
    cfg = config(data, tmp_path / 'run', entries=entries, init=pretrained, iters=12)
    assert 1500 < cfg.model.data_preprocessor.mean[0] < 2500
    checkpoint = run.train(cfg)
    assert checkpoint.name.startswith('best_OA')
    assert run.test(cfg, checkpoint).overall['OA'] == 100


def test_a_non_finite_loss_stops_the_run_before_it_is_saved(trained, tmp_path):
    entries = {'model.data_preprocessor.std': [0.0] * 3}
    with pytest.raises(UserError, match='non-finite loss at iteration 1'):
        run.train(config(trained[0], tmp_path, entries=entries, iters=1))
    assert not list(tmp_path.glob('*.pth'))


def test_a_full_disk_leaves_a_run_that_resumes_wherever_it_is_moved(trained, tmp_path, monkeypatch):
    def run_in(folder):
        entries = {'load_from': str(trained[1])}
        cfg = config(trained[0], tmp_path / folder, entries=entries, hf_branch='none', resume=True)
        cfg.default_hooks.checkpoint.interval = 1
        return run.train(cfg)

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r'No space.*old.iter_1'):
        patch.setattr(os, 'fsync', Mock(side_effect=[None, OSError(28, 'No space left')]))
        run_in('old')
    assert [path.name for path in tmp_path.glob('old/*.pth')] == ['iter_1.pth']
    (tmp_path / 'old').rename(tmp_path / 'new')
    before = (tmp_path / 'new/iter_1.pth').stat().st_mtime_ns
    assert run_in('new') == tmp_path / 'new/iter_2.pth'
    assert (tmp_path / 'new/iter_1.pth').stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(hf_branch='none', iters=4), 'a run of 2 steps, and this one has 4'),
        (dict(), 'trained with model.backbone.hf_branch None, not depthwise'),
    ],
)
def test_resuming_with_other_options_is_refused(options, message, trained, tmp_path):
    with pytest.raises(UserError, match=message):
        run.train(config(trained[0], tmp_path, resume=str(trained[1]), **options))


def test_resuming_elsewhere_leaves_the_first_run_whole(tmp_path):
    data = folders(tmp_path, 'ab', train_ratio=0.6, val_ratio=0.2)
    cfg = config(data, tmp_path / 'a')
    cfg.default_hooks.checkpoint.interval = cfg.train_cfg.val_interval = 1
    best = run.train(cfg)
    first = torch.load(tmp_path / 'a/iter_1.pth', weights_only=False)
    first['message_hub']['runtime_info'].update(best_ckpt=str(best), best_score=-1)
    torch.save(first, tmp_path / 'a/iter_1.pth')
    resumed = run.train(config(data, tmp_path / 'b', resume=str(tmp_path / 'a/iter_1.pth')))
    assert best.is_file() and resumed.parent == tmp_path / 'b'
    with pytest.raises(UserError, match='holds no optimiser'):
        run.train(config(data, tmp_path / 'c', resume=str(best)))


def test_training_images_in_another_split_are_not_scored(trained, tmp_path):
    prepare('folders', trained[0].parent / 'source', tmp_path / 'data', train_ratio=0.5, seed=1)
    with pytest.raises(UserError, match=r'trained on \d+ of the 10 images'):
        run.test(config(tmp_path / 'data', tmp_path), trained[1])


def test_a_batch_that_the_data_cannot_fill_is_refused_before_training(trained, tmp_path):
    entries = {'train_dataloader.batch_size': 64, 'train_dataloader.drop_last': True}
    with pytest.raises(UserError, match='lower --batch-size'):
        run.train(config(trained[0], tmp_path, entries=entries, iters=None, epochs=1))


@pytest.mark.parametrize('suffix', ['png', 'tif'])
def test_red_reaches_a_classifiers_encoder_in_channel_0(suffix, tmp_path):
    for number in range(10):
        path = tmp_path / 'source' / 'ab'[number % 2] / f'{number}.{suffix}'
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new('RGB', (32, 32), (255, number, 0)).save(path)
    prepare('folders', tmp_path / 'source', tmp_path / 'data', workers=1)
    runner, seen = Runner.from_cfg(config(tmp_path / 'data', tmp_path / 'run', iters=1)), set()
    runner.model.backbone.register_forward_pre_hook(
        lambda m, args: seen.add((m.training, *(args[0][0, :, 0, 0] > 0).tolist()))
    )
    runner.train()
    runner.test()
    assert seen == {(True, True, False, False), (False, True, False, False)}


def test_testing_needs_no_training_data(trained, tmp_path):
    data = shutil.copytree(trained[0], tmp_path / 'data')
    index_path(data, 'train').unlink()
    arguments = [
        trained[1].parent / 'config.py',
        trained[1],
        '--data',
        data,
        '--work-dir',
        tmp_path,
    ]
    assert main(['test', *map(str, arguments)]) == 0


def test_16_bit_data_is_never_scaled_as_8_bit(tmp_path):
    entries = {'model.data_preprocessor.mean': [123.675, 116.28, 103.53]}
    with pytest.raises(UserError, match='the data is uint16'):
        run.train(config(folders(tmp_path, 'ab', 3, 'uint16'), tmp_path / 'run', entries=entries))


@pytest.mark.parametrize(
    ('precision', 'dtype'), [('fp32', torch.float32), ('bf16', torch.bfloat16)]
)
def test_precision_reaches_training_and_testing(precision, dtype, trained, tmp_path):
    runner = Runner.from_cfg(config(trained[0], tmp_path, precision=precision))
    seen = set()
    runner.model.head.fc.register_forward_hook(lambda m, _, y: seen.add((m.training, y.dtype)))
    runner.train()
    runner.test()
    assert seen == {(True, dtype), (False, dtype)}
    groups = runner.optim_wrapper.optimizer.param_groups
    decay = {id(p): group['weight_decay'] for group in groups for p in group['params']}
    assert len(groups) <= 3
    for name, parameter in runner.model.named_parameters():
        assert bool(decay[id(parameter)]) == (parameter.ndim > 1 and 'table' not in name), name


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['train', 'absent.py'], 'absent.py is neither a file'),
        (['train', f'mine/{CLASSIFIER}.py'], 'is neither a file'),
        (['train', CLASSIFIER, '--seed', '-1'], '--seed must be'),
        (['train', 'broken.py'], 'broken.py is not a valid config'),
        (['train', CLASSIFIER, '--data', 'nowhere'], 'dataset.json does not exist'),
        (['train', CLASSIFIER, '--cfg-options', 'lr'], 'KEY=VALUE'),
        (['test', CLASSIFIER, 'broken.py'], 'broken.py is not a readable checkpoint'),
    ],
)
def test_bad_input_gets_one_line(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path('broken.py').write_text('model = dict(')
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_overall_accuracy_agrees_with_scikit_learn():
    true, predicted = np.random.default_rng(0).integers(0, 3, (2, 200))
    metric = OverallAccuracy()
    metric.dataset_meta = {'classes': ('a', 'b', 'c', 'absent')}
    scores = metric.score(list(zip(true, predicted, strict=True)))
    assert scores.overall['OA'] == pytest.approx(100 * metrics.accuracy_score(true, predicted))
    assert scores.confusion == metrics.confusion_matrix(true, predicted, labels=range(4)).tolist()
    recalls = [*(100 * metrics.recall_score(true, predicted, average=None)), None]
    assert [row['accuracy'] for row in scores.per_class.values()] == pytest.approx(recalls)
    assert metric.score(list(zip(true, true, strict=True))).overall == {'OA': 100}
