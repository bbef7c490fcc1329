"""`train` and `test` on a toolbox's own config, datasets, hooks and metrics."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest
from mmengine import Config

from mmringmo.cli import main
from mmringmo.engine.config import Options, load_config
from mmringmo.engine.survival import add_survival_hooks
from mmringmo.engine.work_dir import claim_work_dir
from mmringmo.errors import UserError
from mmringmo.weights.read import read_checkpoint
from tests.support.layouts import OWN_CLASSES, write, write_download
from tests.support.small import INDEX, ONE_OF_EACH, small_config, task_of

RETINANET = """
_base_ = 'mmdet::retinanet/retinanet_r18_fpn_1x_coco.py'
model = dict(
    backbone=dict(_delete_=True, type='mmringmo.RingMoLite', embed_dims=8, depths=(1, 1, 1, 1),
                  num_heads=(1, 1, 1, 1)),
    neck=dict(in_channels=[8, 16, 32, 64], out_channels=8),
    bbox_head=dict(num_classes=3, in_channels=8, feat_channels=8, stacked_convs=1),
    test_cfg=dict(score_thr=0.0, nms_pre=10),
)
dataset = dict(
    data_root={root!r}, ann_file={labels!r}, data_prefix=dict(img='val2017/'),
    metainfo=dict(classes={classes!r}),
    pipeline=[dict(type='LoadImageFromFile'), dict(type='Resize', scale=(64, 64)),
              dict(type='LoadAnnotations'), dict(type='PackDetInputs')],
)
train_dataloader = val_dataloader = test_dataloader = dict(num_workers=0, dataset=dataset)
val_evaluator = test_evaluator = dict(ann_file={labels!r})
default_hooks = dict(checkpoint=dict(filename_tmpl='step{{}}.pth', out_dir='saved'))
custom_hooks = [dict(type='EMAHook')]
"""

# A child for each toolbox hides the others and imports it. Each config gets a child of that one.
ALONE = """
import gc, json, os, sys
import torch._dynamo, mmcv.ops, mmringmo.engine.run
from mmengine.registry import MODELS, init_default_scope
from mmringmo.cli import main
from mmringmo.engine.config import load_config

def in_child(function, *arguments):
    gc.freeze()
    if not (child := os.fork()):
        function(*arguments)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0, arguments

def alone(toolbox, names):
    needed = {toolbox, 'mmdet'} if toolbox == 'mmrotate' else {toolbox}
    sys.modules.update(dict.fromkeys({'mmpretrain', 'mmdet', 'mmrotate', 'mmseg'} - needed))
    load_config(names[0])
    __import__(toolbox + '.models')
    for name in names:
        in_child(use, name)

def use(name):
    if os.path.exists(name + '.py'):
        assert main(['train', name + '.py']) == 0
        return
    cfg = load_config(name)
    init_default_scope(cfg.default_scope)
    with torch.device('meta'):
        MODELS.build(cfg.model)

for toolbox, names in json.loads(sys.argv[1]).items():
    in_child(alone, toolbox, names)
"""


def test_a_stock_detector_trains_resumes_and_is_scored(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_download('coco', tmp_path / 'coco')
    labels = tmp_path / 'coco/annotations/instances_val2017.json'
    content = json.loads(labels.read_text().replace('"iscrowd"', '"area": 400, "iscrowd"'))
    labels.write_text(json.dumps({'info': {}, **content}))
    text = RETINANET.format(root=str(tmp_path / 'coco'), labels=str(labels), classes=OWN_CLASSES)
    (tmp_path / 'mine.py').write_text(text)
    train = ['train', 'mine.py', '--work-dir', 'run', '--epochs', '2', '--precision', 'fp32']
    assert main(train) == 0
    assert main(train) == 1 and 'continue that run with --resume' in capsys.readouterr().err

    first, second = (tmp_path / f'saved/run/step{epoch}.pth' for epoch in (1, 2))
    second.unlink()
    (tmp_path / 'run/last_checkpoint').write_text(str(first))
    written = first.stat().st_mtime_ns
    assert main([*train, '--resume']) == 0
    assert first.stat().st_mtime_ns == written and read_checkpoint(second)['meta']['epoch'] == 2
    hooks = Config.fromfile('run/config.py').default_hooks
    assert (hooks.checkpoint.type, hooks.finite_loss.type) == (
        'mmringmo.CheckpointHook',
        'mmringmo.FiniteLossHook',
    )

    assert main(['test', 'mine.py', str(second), '--work-dir', 'scored']) == 0
    (record,) = tmp_path.glob('scored/*/2*.json')
    assert 'coco/bbox_mAP' in json.loads(record.read_text())
    with pytest.raises(UserError, match='--split does not apply'):
        load_config('mine.py', Options(split='val'))


def test_a_run_that_saves_to_remote_storage_is_resumed_and_not_restarted(tmp_path):
    (tmp_path / 'last_checkpoint').write_text('storage://run/epoch_1.pth')
    cfg = load_config('ringmo-lite_ucm', Options(work_dir=tmp_path, resume=True))
    claim_work_dir(cfg)
    assert cfg.resume and (tmp_path / 'last_checkpoint').read_text().startswith('storage://')
    with pytest.raises(UserError, match='--resume'):
        claim_work_dir(Config({'work_dir': str(tmp_path)}))


def test_hooks_that_a_config_chose_or_switched_off_stay_so():
    cfg = Config({'default_hooks': {'checkpoint': {'type': 'MyHook'}, 'finite_loss': None}})
    add_survival_hooks(cfg)
    assert {name: hook.type for name, hook in cfg.default_hooks.items()} == {
        'checkpoint': 'MyHook',
        'resume': 'mmringmo.ResumeHook',
    }


def test_each_config_builds_and_each_task_trains_in_a_fresh_process_with_one_toolbox(tmp_path):
    # And beside transformers 5: its record alone makes mmpretrain import names that are not there.
    write(tmp_path / 'transformers-5.0.dist-info/METADATA', 'Name: transformers\nVersion: 5.0\n')
    configs = {}
    for name in INDEX:
        if find_spec(toolbox := task_of(name).toolbox):
            configs.setdefault(toolbox, []).append(name)
            if name in ONE_OF_EACH:
                small_config(name, tmp_path / name, iters=1).dump(tmp_path / f'{name}.py')
    subprocess.run([sys.executable, '-c', ALONE, json.dumps(configs)], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob('*/iter_1.pth'))) == len(list(tmp_path.glob('*.py'))) >= 5
