"""The command, its files, and the guide."""

import json
import math
import random
import runpy
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config, DefaultScope
from PIL import Image

from mmringmo.cli import main
from mmringmo.models import RingMoLite
from mmringmo.swap import source, swap
from tests.support import guides
from tests.swap import sweep

RESNET = 'mmpretrain::resnet/resnet18_8xb32_in1k.py'
LAZY = """
from mmpretrain.models import GlobalAveragePooling, ImageClassifier, LinearClsHead, ResNet

model = dict(
    type=ImageClassifier,
    backbone=dict(type=ResNet, depth=18),
    neck=dict(type=GlobalAveragePooling),
    head=dict(type=LinearClsHead, num_classes=5, in_channels=512),
)
"""


def write_mine(path, extra=''):
    Path(path).parent.mkdir(exist_ok=True)
    text = f'_base_ = {str(source.locate(RESNET))!r}\r\n{extra}\r\n'
    Path(path).write_bytes(text.encode())


def test_the_guide(capsys):
    write_mine('my_config.py')
    for arguments in guides.commands('swap.md'):
        assert main(arguments) == 0
    printed = capsys.readouterr().out.splitlines()
    shown = [line for line in guides.blocks('swap.md', 'text')[0].splitlines() if '...' not in line]
    assert [line for line in shown if line not in printed] == []
    backbone = Config.fromfile('ringmo_mine.py').model.backbone
    assert (backbone.hf_branch, backbone.init_cfg) == (None, None)

    names = guides.run_python('swap.md')
    assert Config.fromfile('ringmo_retinanet.py').model.neck.in_channels == [96, 192, 384, 768]
    assert names['reason'].endswith('its backbone takes `mask` beside the image')
    assert main(['swap', 'ringmo_mine.py', 'twice.py']) == 1
    assert 'has this encoder already' in capsys.readouterr().err


def test_the_pair_of_files_can_be_moved_whatever_their_names():
    write_mine("é 1/it's mine.py", 'model = dict(head=dict(num_classes=7))\nnan = float("nan")')
    swap("é 1/it's mine.py", 'é 1/new folder/"out".py')
    shutil.move('é 1', 'moved')
    head = Config.fromfile('moved/new folder/"out".py').model.head
    assert (head.num_classes, head.in_channels) == (7, 768)


def test_a_classifier_that_mmdet_ships_stays_in_its_own_scope():
    swap('mmdet::rtmdet/classification/cspnext-tiny_8xb256-rsb-a1-600e_in1k.py', 'out.py')
    cfg = Config.fromfile('out.py')
    assert cfg.model.get('_scope_', cfg.default_scope) == 'mmpretrain'


@pytest.mark.parametrize(
    'arguments, message',
    [
        (['absent.py', 'out.py'], 'absent.py is not a file'),
        (['mmdet::absent/absent.py', 'out.py'], 'not among the configs'),
        (['mmabsent::a/b.py', 'out.py'], 'mmabsent, which is not installed'),
        (['mine.py', 'out.txt'], '.py file'),
        (['mine.py', 'child.py'], '--overwrite'),
        (['mine.py', 'mine.py', '--overwrite'], 'a config that it inherits'),
        (['child.py', 'mine.py', '--overwrite'], 'a config that it inherits'),
        (['mine.py', 'child.py', '--overwrite', '--init', 'absent.pth'], 'absent.pth'),
        (['lazy.py', 'out.py'], "dump('flat.py')"),
    ],
)
def test_bad_arguments_change_no_file(arguments, message, capsys):
    write_mine('mine.py')
    Path('child.py').write_text("_base_ = 'mine.py'")
    Path('lazy.py').write_text(LAZY)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(['swap', *arguments]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_flat_copy_of_a_config_that_imports_its_classes_swaps():
    Path('lazy.py').write_text(LAZY)
    Config.fromfile('lazy.py').dump('flat.py')
    with DefaultScope.overwrite_default_scope('mmseg'):  # as after any earlier run
        assert swap('flat.py', 'out.py').proved == ['predict', 'loss']
    assert Config.fromfile('out.py').model.head.in_channels == 768


def test_a_stock_script_trains_the_result_from_the_given_weights(monkeypatch):
    rng = np.random.default_rng(0)
    for name in ('a/0.png', 'a/1.png', 'b/0.png', 'b/1.png'):
        Path('images', name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(f'images/{name}')
    write_mine(
        'mine.py',
        "train_dataloader = dict(_delete_=True, batch_size=2, sampler=dict(type='DefaultSampler'), "
        'persistent_workers=False, '
        "collate_fn=dict(type='default_collate'), dataset=dict(type='CustomDataset', "
        "data_root='images', pipeline=[dict(type='LoadImageFromFile'), dict(type='PackInputs')]))\n"
        'train_cfg = dict(max_epochs=1)\n'
        'val_cfg = val_dataloader = val_evaluator = None\n'
        'default_hooks = dict(logger=dict(interval=1), checkpoint=dict(save_optimizer=False))',
    )
    start = RingMoLite().state_dict()
    torch.save(start, 'start.pth')
    swap('mine.py', 'out.py', init='start.pth')

    script = Path(find_spec('mmpretrain').origin).parent / '.mim/tools/train.py'
    monkeypatch.setattr(sys, 'argv', [str(script), 'out.py'])
    monkeypatch.setenv('LOCAL_RANK', '0')  # or the script would leave it set
    runpy.run_path(str(script), run_name='__main__')
    (log,) = Path('work_dirs/out').rglob('scalars.json')
    losses = [json.loads(line)['loss'] for line in log.read_text().splitlines()]
    assert len(losses) == 2
    assert all(map(math.isfinite, losses))
    end = torch.load('work_dirs/out/epoch_1.pth', weights_only=False)['state_dict']
    key = 'patch_embed.proj.weight'
    assert 0 < (end[f'backbone.{key}'] - start[key]).abs().max() < 3e-4  # two steps of 1e-4


@pytest.mark.parametrize('toolbox', sweep.TOOLBOXES)
def test_a_seeded_sample_of_stock_configs_swaps_and_steps(toolbox):
    pytest.importorskip(toolbox)
    names = [name for name in sweep.stock_configs() if name.startswith(toolbox)]
    rows = []
    for number, name in enumerate(random.Random(0).sample(names, 3)):
        rows.append(dict(name=name, **sweep.visit(name, Path(f'{number}.py'), rows)))
    assert not [row for row in rows if row['outcome'] == 'refused']
    assert {row['step'] for row in rows if 'step' in row} == {'taken'}
