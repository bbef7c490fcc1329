"""A checkpoint and its exports give what the toolbox's own test gives."""

import functools
import json
import os
import shutil
import subprocess
import sys
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from mmengine import Config, ConfigDict
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import MODELS, DefaultScope
from PIL import Image
from safetensors.torch import load_file

from mmringmo import Predictor, RingMoLite
from mmringmo.benchmark.checkpoints import save_checkpoint
from mmringmo.cli import main
from mmringmo.deploy import graph
from mmringmo.deploy.export import export
from mmringmo.deploy.runtime import open_model
from mmringmo.engine import run
from mmringmo.errors import UserError
from mmringmo.evaluation.boxes import corners_of
from mmringmo.ops import traced
from mmringmo.prepare import prepare
from mmringmo.tasks import TASKS
from mmringmo.weights.read import read_checkpoint
from tests.support.checkpoints import CONFIGS, checkpoint, small_config, trained
from tests.support.guides import commands, run_python
from tests.support.scenes import UTM, read_labels, write_raster
from tests.support.small import prepared

THRESHOLD = 0.15


@pytest.fixture(scope='module')
def exported(tmp_path_factory):
    @functools.cache
    def folder(task):
        out = tmp_path_factory.mktemp(task) / 'my export'
        assert main(['export', str(checkpoint(task)[1]), str(out)]) == 0
        return out

    return folder


def photo(seed, height=75, width=110):
    blocks = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return np.array(Image.fromarray(blocks).resize((width, height), Image.BICUBIC))


def stock_prediction(cfg, path, images, tmp_path):
    """Through the config's own pipeline, preprocessor and model."""
    is_zoomed = 'Resize' in str(cfg.test_dataloader.dataset.pipeline)
    sample = {'img_id': 0} | ({} if is_zoomed else {'scale_factor': (1, 1)})
    for key, image in zip(('img_path', 'img_path2'), images, strict=False):
        sample[key] = str(write_raster(tmp_path / f'{key}.png', image))
    steps = [step for step in cfg.test_dataloader.dataset.pipeline if 'LoadMask' not in step.type]
    with DefaultScope.overwrite_default_scope(cfg.default_scope), torch.no_grad():
        model = MODELS.build(deepcopy(cfg.model)).eval()
        model.load_state_dict(read_checkpoint(path)['state_dict'])
        return model.test_step(pseudo_collate([Compose(steps)(sample)]))[0]


def assert_same(task, output, sample, tolerance=1e-3):
    if task == 'classify':  # OpenCV rounds the resized image to 8 bits
        np.testing.assert_allclose(output, sample.pred_score, atol=3e-3)
    elif TASKS[task].output == 'mask':
        np.testing.assert_allclose(output, sample.seg_logits.data, atol=tolerance)
    else:
        found = sample.pred_instances[sample.pred_instances.scores >= THRESHOLD]
        assert len(found) > 3 and output.labels.tolist() == found.labels.tolist()
        np.testing.assert_allclose(output.scores, found.scores, atol=tolerance)
        np.testing.assert_allclose(output.corners, corners_of(found.bboxes), atol=50 * tolerance)


@pytest.mark.parametrize('task', CONFIGS)
def test_a_checkpoint_and_its_export_equal_the_stock_test(task, exported, tmp_path):
    cfg, path = checkpoint(task)
    images = [photo(seed) for seed in range(TASKS[task].dates)]
    sample, pixels = stock_prediction(cfg, path, images, tmp_path), np.concatenate(images, 2)
    for model in (path, exported(task)):
        assert_same(task, open_model(model)(np.stack([~pixels, pixels]), THRESHOLD)[1], sample)
    model = onnx.load(exported(task) / 'model.onnx')
    onnx.checker.check_model(model)
    assert {node.domain for node in model.graph.node} == {''}
    state = read_checkpoint(path)['state_dict']
    weights = load_file(exported(task) / 'model.safetensors')
    assert weights.keys() == {key for key in state if 'auxiliary' not in key}
    assert all(torch.equal(value, state[key]) for key, value in weights.items())


@pytest.mark.parametrize('task', CONFIGS)
def test_an_export_scores_as_its_checkpoint(task, exported, tmp_path):
    cfg, path = checkpoint(task)
    cfg = deepcopy(cfg)
    cfg.work_dir = str(tmp_path)
    want, have = run.test(cfg, path), run.test(cfg, exported(task))
    assert have.overall == pytest.approx(want.overall, abs=0.01) and have.protocol == want.protocol
    assert np.allclose(have.confusion or 0, want.confusion or 0, atol=5 * (task != 'classify'))


def edited(task, path, edit):
    content = torch.load(checkpoint(task)[1], weights_only=False)
    description = json.loads(content['meta']['mmringmo'])
    edit(description)
    content['meta']['mmringmo'] = json.dumps(description)
    torch.save(content, path)
    return path


@pytest.mark.parametrize('task', ['detect', 'segment'])
def test_the_zoom_of_a_test_pipeline_is_kept(task, tmp_path):
    zoom, cfg = dict(type='Resize', scale_factor=1.5), deepcopy(checkpoint(task)[0])
    cfg.test_dataloader.dataset.pipeline.insert(1, ConfigDict(zoom))
    path = edited(task, tmp_path / 'zoomed.pth', lambda d: d['test_pipeline'].insert(1, zoom))
    flat = np.full((75, 110, 3), (200, 30, 90), np.uint8)  # OpenCV would round anything else
    sample = stock_prediction(cfg, path, [flat], tmp_path)
    export(path, tmp_path / 'export')
    outputs = [open_model(m)(flat[None], THRESHOLD)[0] for m in (path, tmp_path / 'export')]
    for output in outputs:
        assert_same(task, output, sample)


@pytest.mark.parametrize(
    ('task', 'base'),
    [
        ('detect', 'retinanet_r50_fpn'),
        ('detect', 'faster-rcnn_r50_fpn'),
        ('segment', 'upernet_r50'),
    ],
)
def test_stock_heads_predict_as_they_test(task, base, tmp_path):
    cfg = deepcopy(checkpoint(task)[0])
    toolbox = Path(find_spec(cfg.default_scope).origin).parent
    stock = Config.fromfile(toolbox / f'.mim/configs/_base_/models/{base}.py').model
    stock.backbone, stock.data_preprocessor = cfg.model.backbone, cfg.model.data_preprocessor
    stock.pop('pretrained', None)
    stock.backbone.out_indices = (0, 1, 2, 3)
    (stock.get('neck') or stock.decode_head).in_channels = [8, 16, 32, 64]
    stock.pop('auxiliary_head', None)
    if 'roi_head' in stock:
        stock.test_cfg.rpn.max_per_img = 50
        stock.roi_head.bbox_head.update(num_classes=2, fc_out_channels=32)
    cfg.model = stock
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        path = save_checkpoint(tmp_path / 'own.pth', task, cfg, MODELS.build(deepcopy(stock)))
    sample = stock_prediction(cfg, path, [photo(0)], tmp_path)
    assert_same(task, open_model(path)(photo(0)[None], THRESHOLD)[0], sample)
    if task == 'detect':
        with pytest.raises(UserError, match='of detectors, only'):
            export(path, tmp_path / 'export')


def test_red_reaches_the_encoder_in_channel_0(tmp_path):
    red = np.full((40, 40, 3), (255, 0, 0), np.uint8)
    for task in CONFIGS:
        predictor, seen = Predictor(checkpoint(task)[1]), []
        backbone = predictor.runtime.network.model.backbone
        backbone.register_forward_pre_hook(lambda _, x, seen=seen: seen.extend(x[0][:, :, 0, 0]))
        for name in ('a.png', 'b.tif'):
            dates = [write_raster(tmp_path / name, red)] * TASKS[task].dates
            predictor.predict(*dates, out=tmp_path / task, overwrite=True)
        assert len(seen) == 2 * TASKS[task].dates
        np.testing.assert_allclose(seen, [[2.2489, -2.0357, -1.8044]] * len(seen), atol=1e-3)


def test_an_export_runs_without_torch_or_a_toolbox(exported, tmp_path):
    image = write_raster(tmp_path / 'a.tif', photo(0), **UTM)
    runs = [
        ['predict', str(exported(task)), *[str(image)] * TASKS[task].dates, '--out', task]
        for task in CONFIGS
    ]
    program = f"""
import sys
from mmringmo.errors import STACK
sys.modules.update(dict.fromkeys([*STACK, 'cv2', 'onnx', 'scipy', 'pandas']))
from mmringmo.cli import main
assert [main(command) for command in {runs!r}] == [0] * 5
assert main(['predict', {str(checkpoint('classify')[1])!r}, 'a.tif', '--out', 'none']) == 1
"""
    subprocess.run([sys.executable, '-c', program], cwd=tmp_path, check=True)
    Predictor(checkpoint('segment')[1]).predict(image, out=tmp_path / 'torch')
    light, full = (read_labels(tmp_path / name / 'a.tif') for name in ('segment', 'torch'))
    assert len(np.unique(full)) > 1 and (light == full).mean() > 0.999


@pytest.mark.parametrize('task', CONFIGS)
def test_int8_follows_the_float_model(task, exported, tmp_path):
    card = export(checkpoint(task)[1], tmp_path / 'int8', int8=prepared(CONFIGS[task][1]))
    operators = {node.op_type for node in onnx.load(tmp_path / 'int8/model.onnx').graph.node}
    assert 'QuantizeLinear' in operators
    assert card.export['int8']['compared'] and card.export['int8']['agreement'] > 70
    assert f'{card.export["int8"]["agreement"]}%' in (tmp_path / 'int8/README.md').read_text()


@pytest.mark.parametrize(('count', 'bands'), [(1, None), (7, [5, 3, 2, 7, 1])])
def test_a_16_bit_sensor_from_prepare_to_export(count, bands, tmp_path):
    rng = np.random.default_rng(0)
    for i in range(10):
        pixels = rng.integers(0, 4096 // np.arange(1, count + 1), (64, 64, count), np.uint16)
        image = write_raster(tmp_path / f'source/images/{i}.tif', pixels, **UTM)
        write_raster(tmp_path / f'source/masks/{i}.png', (pixels[..., :1] > 2000).astype(np.uint8))
    data = tmp_path / 'data'
    manifest = prepare('masks', tmp_path / 'source', data, classes=['a', 'b'], bands=bands)
    start = trained(small_config('fdmim_ringmo-lite', data, tmp_path / 'fdmim'))
    with pytest.raises(UserError, match='only pretrained'):
        Predictor(start)
    path = trained(small_config(CONFIGS['segment'][0], data, tmp_path / 'run', init=start))
    predictor, seen = Predictor(path), []
    predictor.runtime.network.model.backbone.register_forward_pre_hook(lambda _, x: seen.extend(x))
    predictor.predict(image, out=tmp_path / 'torch')
    chosen = pixels[..., np.subtract(bands, 1)] if bands else pixels
    expected = (chosen - np.array(manifest.bands.mean)) / manifest.bands.std
    np.testing.assert_allclose(seen[0][0].permute(1, 2, 0), expected, atol=1e-4)

    export(path, tmp_path / 'export', int8=data)
    Predictor(tmp_path / 'export').predict(image, out=tmp_path / 'onnx')
    first, second = (read_labels(tmp_path / name / '9.tif') for name in ('torch', 'onnx'))
    assert (first == second).mean() > 0.9


@pytest.mark.parametrize(
    'part',
    [
        dict(neck=dict(type='os.mkdir', path='ran')),
        dict(neck=dict(type='FPN', _scope_='this')),
        dict(neck=dict(type='mmseg.CrossEntropyLoss', class_weight='weights.pkl')),
        dict(test_cfg=dict(nms=dict(type='__import__("os").mkdir("ran")'))),
    ],
)
def test_a_checkpoint_builds_known_types_only(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = edited('detect', tmp_path / 'shared.pth', lambda d: d['model'].update(part))
    with pytest.raises(UserError, match=r'shared\.pth .* --allow'):
        Predictor(path)
    assert os.listdir() == ['shared.pth']


@pytest.mark.parametrize(
    'pairs', [[['type', 'os.mkdir'], ['path', 'ran']], [{'type': 'BN', 'os.getcwd': 0}]]
)
def test_a_config_cannot_hide_in_a_list(pairs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for edit in (lambda d: d.update(model=pairs), lambda d: d['model'].update(neck=pairs)):
        with pytest.raises(UserError, match=r'not a mapping|form of a list|no arguments'):
            Predictor(edited('classify', tmp_path / 'shared.pth', edit))
    assert os.listdir() == ['shared.pth']


def test_the_light_change_head_exports(tmp_path):
    path = trained(small_config('light_ringmo-lite_levir-cd', prepared('levir-cd'), tmp_path))
    assert export(path, tmp_path / 'out').export['error'] < 1e-4


def test_allow_admits_a_type_and_losses_open_no_files(tmp_path):
    def edit(description):
        description['model']['decode_head']['act_cfg'] = dict(type='ReLU6')
        description['model']['decode_head']['loss_decode'][0]['class_weight'] = 'absent.pkl'

    path = edited('segment', tmp_path / 'own.pth', edit)
    with pytest.raises(UserError, match='ReLU6'):
        Predictor(path)
    assert 'ReLU6' in str(Predictor(path, allow=['ReLU6']).runtime.network)


def test_a_description_without_the_size_of_its_images_opens(tmp_path):
    assert Predictor(checkpoint('classify')[1]).card.tile < 256
    path = edited('classify', tmp_path / 'a.pth', lambda d: d.pop('image_side'))
    assert Predictor(path).card.tile == 256


def test_a_graph_that_froze_its_size_is_not_written(tmp_path, monkeypatch):
    along = traced._along
    monkeypatch.setattr(traced, '_along', lambda length, window, shift: along(length, window, 0))
    with pytest.raises(UserError, match="differ from PyTorch's"):
        export(checkpoint('segment')[1], tmp_path / 'out')
    monkeypatch.setattr(traced, '_along', lambda length, *rest: along(int(length), *rest))
    with pytest.raises(UserError, match=f'fails on {graph.CHECKED[0][0]} images'):
        export(checkpoint('segment')[1], tmp_path / 'out')
    assert not os.listdir(tmp_path)


def test_only_an_export_is_replaced_and_only_when_asked(exported, tmp_path):
    path, out = checkpoint('classify')[1], shutil.copytree(exported('segment'), tmp_path / 'out')
    with pytest.raises(UserError, match='--overwrite'):
        export(path, out)
    export(path, out, overwrite=True)
    assert Predictor(out).card.task == 'classify' and os.listdir(tmp_path) == ['out']
    (out / 'notes.txt').touch()
    with pytest.raises(UserError, match='something else'):
        export(path, out, overwrite=True)
    (out / 'notes.txt').replace(out / 'model.json')
    with pytest.raises(UserError, match='something else'):
        export(path, out, overwrite=True)


def test_an_export_starts_another_encoder(exported):
    size = dict(embed_dims=8, depths=(2, 1, 1, 1), num_heads=(1, 1, 1, 1))
    encoder = RingMoLite(**size, init_cfg=dict(type='Pretrained', checkpoint=exported('segment')))
    encoder.init_weights()
    state = read_checkpoint(checkpoint('segment')[1])['state_dict']
    assert all(torch.equal(v, state[f'backbone.{k}']) for k, v in encoder.state_dict().items())


@pytest.mark.parametrize(
    ('name', 'content', 'message'),
    [
        ('model.json', '{"format_version": 2}', 'upgrade mmringmo'),
        ('model.json', '{"format_version": 1', 'model.json is damaged'),
        ('model.onnx', 'cut short', 'model.onnx does not load'),
    ],
)
def test_a_damaged_export_gets_one_line(name, content, message, exported, tmp_path, capsys):
    out = shutil.copytree(exported('classify'), tmp_path / 'export')
    (out / name).write_text(content)
    assert main(['predict', str(out), 'a.png', '--out', str(tmp_path / 'out')]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    'entries', [dict(tile=0), dict(tile='9'), dict(classes=['a'], palette=[[0] * 3])]
)
def test_an_edited_card_is_refused(entries, exported, tmp_path):
    card = shutil.copytree(exported('classify'), tmp_path / 'export') / 'model.json'
    card.write_text(json.dumps(json.loads(card.read_text()) | entries))
    with pytest.raises(UserError, match=r'model\.json'):
        Predictor(card.parent)


def test_the_guides_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for task in CONFIGS:
        shutil.copy(checkpoint(task)[1], f'{task}.pth')
    for name in ('scene.tif', 'before.tif', 'after.tif', 'images/a.png'):
        write_raster(tmp_path / name, photo(0), **UTM)
    write_raster(tmp_path / 'bgrn.tif', photo(0)[..., [2, 1, 0, 0]] * np.uint16(8))
    for page in ('predict.md', 'export.md'):
        assert {main(command) for command in commands(page)} == {0}
    assert run_python('predict.md')['results'][0].files[0].is_file()
    assert run_python('export.md')['labels'].shape == (75, 110)
