"""Prepared boxes through the shipped pipelines."""

from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.registry import DATASETS, MODELS, DefaultScope

from mmringmo.engine.config import Options, load_config
from mmringmo.errors import UserError
from mmringmo.prepare import prepare
from mmringmo.rasters import write_tiff
from tests.support.layouts import voc_xml, write, write_download

CONFIGS = Path(__file__).parents[2] / 'configs'
NAMES = {
    'dior': 'detect/reppoints_ringmo-lite_dior',
    'fair1m': 'detect-rotated/rotated-fcos_ringmo-lite_fair1m',
}


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp('boxes')
    for kind in NAMES:
        write_download(kind, root / 'downloads' / kind)
        prepare(kind, root / 'downloads' / kind, root / kind, tile=40, overlap=12)
    return root


def training_set(kind, root, recipe=''):
    cfg = Config.fromfile(CONFIGS / f'{NAMES[kind]}{recipe}.py')
    pytest.importorskip(cfg.default_scope)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        return DATASETS.build({**cfg.train_dataloader.dataset, 'data_root': root})


@pytest.mark.parametrize('kind', NAMES)
def test_boxes_lie_on_their_objects_after_flips(data, kind):
    np.random.seed(0)
    dataset = training_set(kind, data / kind)
    palette = np.array(dataset.metainfo['palette'])
    flips, counted, ignored = set(), 0, 0
    for index, record in enumerate(dataset.load_records()[:45]):
        image, sample = dataset[index].values()
        assert len(sample.ignored_instances) == sum(record['ignore'])
        ignored += len(sample.ignored_instances)
        flips.add(sample.flip_direction)
        pixels = image.flip(0).flatten(1).T.numpy()
        points = torch.cartesian_prod(*[torch.arange(40) + 0.5] * 2).flip(1)
        boxes = sample.gt_instances.bboxes
        boxes.resize_((0.7, 0.7))
        inside = boxes.find_inside_points(points).T.numpy()
        for mask, label in zip(inside, sample.gt_instances.labels, strict=True):
            assert np.abs(pixels[mask] - palette[label]).mean() < 12
            counted += 1
    assert len(flips) == 4 and counted >= 20 and ignored >= 20


@pytest.mark.parametrize('kind', NAMES)
def test_only_the_papers_recipe_drops_tiles_without_objects(data, kind):
    default, paper = (training_set(kind, data / kind, recipe) for recipe in ('', '_paper'))
    records = default.load_records()
    assert len(default) == len(records)
    assert len(paper) == sum(False in record['ignore'] for record in records) < len(records)


def test_the_other_kind_of_box_is_refused(data):
    with pytest.raises(UserError, match="prepared for the task 'detect-rotated'"):
        training_set('dior', data / 'fair1m')


@pytest.mark.parametrize('bands', [1, 3, 5])
def test_16_bit_bands_reach_the_encoder_in_file_order(tmp_path, bands):
    pixels = np.random.default_rng(0).integers(1, 4096, (64, 64, bands)).astype(np.uint16)
    for split in ('train', 'test'):
        write(tmp_path / f'source/{split}/{split}.xml', voc_xml([('a', (2, 2, 30, 30))], 64, 64))
        write_tiff(tmp_path / f'source/{split}/{split}.tif', pixels)
    prepare('voc', tmp_path / 'source', tmp_path / 'data')
    cfg = load_config(CONFIGS / f'{NAMES["dior"]}.py', Options(data=tmp_path / 'data'))
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        image = DATASETS.build(cfg.test_dataloader.dataset)[0]['inputs']
        inputs = MODELS.build(cfg.model.data_preprocessor)({'inputs': [image]})['inputs']
    expected = (pixels - pixels.mean((0, 1))) / pixels.std((0, 1))
    np.testing.assert_allclose(inputs[0].permute(1, 2, 0), expected, atol=2e-3)
