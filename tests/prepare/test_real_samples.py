"""Real files of each format. They are not part of this project: see the `real_data` fixture."""

import shutil

import numpy as np
import pytest
from PIL import Image

from mmringmo.errors import UserError
from tests.support.layouts import save, write

DUBAI = {
    'building': [60, 16, 152],
    'land': [132, 41, 246],
    'road': [110, 193, 228],
    'vegetation': [254, 221, 58],
    'water': [226, 169, 41],
}


@pytest.fixture
def formats(real_data):
    return real_data / 'formats'


def copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for path in (target, *target.rglob('*')):
        path.chmod(0o755)


def total(data):
    return sum(sum(split.per_class.values()) for split in data.manifest.splits.values())


def test_ucm_images_of_odd_sizes(formats, run):
    data = run('ucm', formats / 'ucm')
    for record in data.records():
        original = Image.open(formats / f'ucm/Images/{record["scene"]}.tif')
        assert (data.read(record) == np.array(original)).all()
    assert len(data.records()) == 3


def test_dior_labels_with_flat_and_overhanging_boxes(formats, src, run):
    assert run('dior', formats / 'dior').record('00001')['boxes'] == [[133, 237, 684, 672]]
    copy(formats / 'dior', src)
    labels = list(src.glob('Annotations/Horizontal*/*.xml'))
    for path in labels:
        save(src / f'JPEGImages-trainval/{path.stem}.jpg', np.zeros((800, 800), np.uint8))
    data = run('dior')
    flat = data.findings('dropped', 'without an area')
    assert '08325.jpg' in flat
    assert total(data) + sum(flat.values()) == sum(p.read_text().count('<object>') for p in labels)
    assert '05195.jpg' in data.findings('kept', 'edge')


def test_fair1m_labels_with_flat_and_overhanging_boxes(formats, src, run):
    with pytest.raises(UserError, match='holds no FAIR1M images'):
        run('fair1m', formats / 'fair1m')
    copy(formats / 'fair1m', src)
    for path in src.rglob('*.xml'):
        save(path.parent.parent / f'images/{path.stem}.tif', np.zeros((1000, 1000, 4), np.uint8))
    data = run('fair1m')
    assert data.sizes() == {'train': 2, 'val': 1}
    assert data.findings('dropped', 'without an area') == {'357.tif': 1}
    assert '2540.tif' in data.findings('kept', 'edge')


def test_dota(formats, run):
    lines = (formats / 'dota/labelTxt/P1888.txt').read_text().splitlines()
    assert total(run('dota', formats / 'dota')) == len(lines) - 2


@pytest.mark.parametrize('name', ['potsdam', 'vaihingen'])
def test_index_masks_from_mmsegmentation(name, formats, run):
    with pytest.raises(UserError, match='the kind `masks`'):
        run('potsdam', formats / name)
    data = run('masks', formats / name, legend={'ignore': 0} | {f'c{n}': n for n in range(1, 7)})
    original = np.array(Image.open(next((formats / name).glob('ann_dir/*'))))
    assert (data.read(data.records()[0], 'mask') == original - np.uint8(1)).all()


def test_levir_cd_with_the_value_254(formats, src, run):
    assert len(run('levir-cd', formats / 'levir-cd').records()) == 1
    label = np.array(Image.open(formats / 'levir-cd/label_with_254/test_18.png'))
    for folder in ('A', 'B', 'label'):
        save(src / folder / 'test_18.png', label)
    assert run('levir-cd').manifest.splits['train'].per_class['changed'] == (label > 0).sum()


@pytest.mark.parametrize(
    'name, count, dtype',
    [
        ('rgb1', 3, 'uint8'),
        ('cogeo', 3, 'uint8'),
        ('rotated', 1, 'uint8'),
        ('rgbn_suba', 4, 'uint8'),
        ('RGBA.uint16', 3, 'uint16'),
        ('pan1', 1, 'uint16'),
        ('ms1_uint16', 4, 'uint16'),
    ],
)
def test_geotiffs(name, count, dtype, formats, run):
    data = run('unlabelled', formats / f'geotiff/{name}.tif')
    assert (data.manifest.bands.count, data.manifest.bands.dtype) == (count, dtype)
    assert data.read(data.records()[0]).shape[2] == count


def test_geotiffs_that_are_empty_or_unlike(formats, run):
    with pytest.raises(UserError, match='nothing but missing data'):
        run('unlabelled', formats / 'geotiff/all-nodata.tif')
    with pytest.raises(UserError, match=r'has 3 bands of uint16, but .* has 4'):
        run('unlabelled', formats / 'geotiff')


def test_dubai_names_the_colours_that_its_legend_lacks(real_data, src, run):
    root = real_data / 'segmentation/Semantic segmentation dataset'
    with pytest.raises(UserError, match=r'classes\.json is no legend'):
        run('masks', root, legend=root / 'classes.json')
    with pytest.raises(UserError, match=r'\.png has \[0, 0, 0\]'):
        run('masks', root / 'Tile 3', legend=DUBAI | {'ignore': [155, 155, 155]})
    write(src / 'legend.json', str(DUBAI | {'ignore': [[155] * 3, [0] * 3]}).replace("'", '"'))
    data = run('masks', root / 'Tile 2', legend=src / 'legend.json', train_ratio=1)
    masks = [np.array(Image.open(path).convert('RGB')) for path in root.glob('Tile 2/masks/*')]
    water = sum((mask == DUBAI['water']).all(axis=2).sum() for mask in masks)
    assert data.manifest.splits['train'].per_class['water'] == water
