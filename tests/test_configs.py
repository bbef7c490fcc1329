"""Every shipped config, on a tiny copy of its dataset's download."""

import json
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from mmengine import Config
from mmengine.registry import MODELS, DefaultScope

from mmringmo.engine import run
from mmringmo.environment import configs_dir
from mmringmo.tasks import TASKS
from mmringmo.weights.read import read_checkpoint
from tests.support.small import INDEX, ONE_OF_EACH, small_config, task_of


def run_stock_script(toolbox, script, monkeypatch, *args):
    path = Path(find_spec(toolbox).origin).parent / '.mim' / 'tools' / script
    monkeypatch.setattr(sys, 'argv', [str(path), *map(str, args)])
    monkeypatch.setenv('LOCAL_RANK', '0')
    runpy.run_path(str(path), run_name='__main__')


def test_the_model_index_lists_every_config_once():
    paths = [path for task in TASKS for path in (configs_dir() / task).glob('*.py')]
    listed = {name: configs_dir().parent / model['Config'] for name, model in INDEX.items()}
    assert listed == {path.stem: path for path in paths}
    names = [path.name for path in configs_dir().rglob('*.py')]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(('reading', 'count'), [('depthwise', 28_314_850), (None, 28_288_354)])
def test_the_size_of_the_1000_class_classifier(reading, count):
    cfg = Config.fromfile(configs_dir() / '_base_' / 'classifier.py')
    cfg.model.backbone.hf_branch = reading
    with DefaultScope.overwrite_default_scope('mmpretrain'):
        assert sum(p.numel() for p in MODELS.build(cfg.model).parameters()) == count


# The paper's recipes run in the tests of `reproduce`.
@pytest.mark.parametrize('name', [name for name in INDEX if not name.endswith('_paper')])
def test_a_dumped_config_runs_in_its_toolboxs_own_scripts(name, tmp_path, monkeypatch):
    task, config = task_of(name), tmp_path / 'dumped.py'
    small_config(name, tmp_path, iters=2).dump(config)
    run_stock_script(task.toolbox, 'train.py', monkeypatch, config)
    run_stock_script(task.toolbox, 'test.py', monkeypatch, config, tmp_path / 'iter_2.pth')
    assert json.loads((tmp_path / 'scores.json').read_text())['overall'][task.metric] >= 0
    assert (tmp_path / 'predictions.jpg').is_file()


@pytest.mark.parametrize('precision', ['fp32', 'bf16'])
@pytest.mark.parametrize('name', ONE_OF_EACH)
def test_it_trains_validates_and_resumes(name, precision, tmp_path):
    def train(resume):
        cfg = small_config(name, tmp_path, iters=2, resume=resume, precision=precision)
        cfg.default_hooks.checkpoint.interval = 1
        if not cfg.val_cfg:
            cfg.val_dataloader, cfg.val_evaluator = cfg.test_dataloader, cfg.test_evaluator
            cfg.val_cfg = dict(type='mmringmo.ValLoop', dtype=cfg.optim_wrapper.dtype)
        run.train(cfg)

    train(resume=False)
    (tmp_path / 'iter_2.pth').unlink()
    first = read_checkpoint(tmp_path / 'iter_1.pth')
    train(resume=True)
    second = read_checkpoint(tmp_path / 'iter_2.pth')
    assert read_checkpoint(tmp_path / 'iter_1.pth')['meta']['time'] == first['meta']['time']
    assert {int(state['step']) for state in second['optimizer']['state'].values()} == {2}
    stem = [c['state_dict']['backbone.patch_embed.proj.weight'] for c in (first, second)]
    assert stem[1].isfinite().all() and not torch.equal(*stem)
    logs = ''.join(log.read_text() for log in tmp_path.glob('*/vis_data/scalars.json'))
    assert f'"{task_of(name).metric}"' in logs


def test_each_part_imports_only_the_toolbox_that_it_needs():
    program = """
import sys
from mmengine.registry import MODELS, init_default_scope
def imported(): return {'mmcv', 'mmpretrain', 'mmdet', 'mmrotate', 'mmseg'} & set(sys.modules)
MODELS.build(dict(type='mmringmo.RingMoLite', depths=(1, 1, 1, 1)))
assert not imported(), imported()
from mmringmo.engine.config import load_config
for name, never in [('ringmo-lite_ucm', 'mmseg'), ('reppoints_ringmo-lite_dior', 'mmrotate')]:
    cfg = load_config(name)
    cfg.model.backbone.depths = (1, 1, 1, 1)
    init_default_scope(cfg.default_scope)
    MODELS.build(cfg.model)
    assert never not in imported(), name
"""
    subprocess.run([sys.executable, '-c', program], check=True)
