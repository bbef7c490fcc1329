import json

import pytest
from mmengine.registry import DATASETS

from mmringmo.engine import run
from mmringmo.engine.config import Options, load_config
from mmringmo.errors import UserError
from mmringmo.reproduce.benchmarks import BENCHMARKS, index_entry
from mmringmo.reproduce.cost import count_cost
from mmringmo.reproduce.run import reproduce
from mmringmo.tasks import TASKS
from tests.support.small import prepared, small_options


def options(benchmark, iters=1):
    entries = small_options(index_entry(benchmark, 'paper')['Name'])
    return Options(prepared(benchmark), iters=iters, cfg_options=entries)


@pytest.mark.parametrize('benchmark', BENCHMARKS)
def test_a_short_run_on_partial_data_says_so_in_its_row(benchmark, tmp_path):
    comparison = reproduce(benchmark, tmp_path, options(benchmark), seeds=1)
    table = (tmp_path / 'table.md').read_text(encoding='utf-8').splitlines()
    assert 'RingMo-lite (paper)' in table[2]
    assert 'partial data; shortened schedule: 1 of ' in table[3]
    written = [json.loads(p.read_text())['overall'] for p in sorted(tmp_path.glob('*/scores.json'))]
    assert len(written) == (2 if benchmark in ('aid', 'resisc45') else 1)
    for row, overall in zip(comparison.rows, written, strict=True):
        assert row.ours == {key: [overall[key]] for key in row.paper}


def test_it_continues_and_never_mixes_settings(tmp_path, monkeypatch):
    mistyped = options('ucm')
    mistyped.cfg_options['model.backbone.init_cfg'] = dict(type='Pretrained', checkpoint='absent')
    with pytest.raises(UserError, match='absent'):
        reproduce('ucm', tmp_path, mistyped, seeds=1)
    reproduce('ucm', tmp_path, options('ucm'), seeds=1)
    (tmp_path / 'train-80_seed-0' / 'scores.json').write_text('{}')  # as a later test would
    trained, train = [], run.train
    monkeypatch.setattr(run, 'train', lambda cfg: trained.append(cfg) or train(cfg))
    table = str(reproduce('ucm', tmp_path, options('ucm'), seeds=2))
    assert [cfg.train_dataloader.dataset.resplit for cfg in trained] == [dict(ratio=0.8, seed=1)]
    assert '99.05' in table and '±' in table and "2 of the paper's 5 seeds" in table

    with pytest.raises(UserError, match='other values of iters'):
        reproduce('ucm', tmp_path, options('ucm', iters=2), seeds=1)
    with pytest.raises(UserError, match='prepared as ucm, not as aid'):
        reproduce('aid', tmp_path, options('ucm'))
    # Its training images lie in the prepared test split.
    with pytest.raises(UserError, match=r'trained on \d+ of the'):
        cfg = load_config('ringmo-lite_ucm_paper', options('ucm'))
        cfg.work_dir = str(tmp_path / 'scored')
        run.test(cfg, tmp_path / 'train-80_seed-1' / 'iter_1.pth')


def test_each_seed_draws_another_split_without_overlap():
    def images(role, seed=None):
        resplit = None if seed is None else dict(ratio=0.8, seed=seed)
        config = dict(data_root=prepared('ucm'), role=role, resplit=resplit)
        dataset = DATASETS.build(dict(type='mmringmo.SceneClassDataset', **config))
        return {dataset.get_data_info(i)['img_path'] for i in range(len(dataset))}

    assert images('train', 0) == images('train')
    assert images('train', 1) != images('train')
    assert images('train', 1) == (images('train') | images('test')) - images('test', 1)


def test_the_cost_of_swin_t_is_torchvisions_figure():
    entries = {'model.head.num_classes': 1000}
    cfg = load_config('ringmo-lite_ucm', Options(hf_branch='none', cfg_options=entries))
    parameters, operations = count_cost(cfg, TASKS['classify'], 224)
    assert (parameters, round(operations / 1e9, 2)) == (28_288_354, 4.49)
