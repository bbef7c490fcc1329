"""Segmentation and change sources."""

import shutil

import numpy as np
import pytest
from PIL import Image

from mmringmo.errors import UserError
from mmringmo.prepare.classes import ISAID
from mmringmo.prepare.readers.segmentation import POTSDAM_TEST, POTSDAM_TRAIN
from tests.support.layouts import noise, save, write, write_download

LABELS = np.array([[0, 1, 2, 255]], np.uint8).repeat(4, axis=0)
COLOURS = np.array([[9, 9, 9], [0, 0, 255], [255, 0, 0], [0, 0, 0]], np.uint8)
LEGEND = {'a': 9, 'b': '#0000FF', 'c': [[255, 0, 0], [254, 0, 0]], 'Ignore': [0, 0, 0]}


def scene(src, mask, folders=('images',), name='masks/a.png'):
    mask = Image.fromarray(mask) if isinstance(mask, np.ndarray) else mask
    for folder in folders:
        save(src / folder / 'a.jpg', noise(np.random.RandomState(0), *mask.size))
    (src / name).parent.mkdir(exist_ok=True)
    mask.save(src / name)


def stored(data):
    return data.read(data.records()[0], 'mask').tolist()


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


@pytest.mark.parametrize(
    'mask, options',
    [
        (LABELS, {'classes': ['a', 'b', 'c']}),
        (np.dstack([LABELS] * 3), {'classes': ['a', 'b', 'c']}),
        (with_palette(LABELS, np.tile(COLOURS, (64, 1))), {'classes': ['a', 'b', 'c']}),
        (LABELS + 1, {'legend': {'ignore': 0, 'a': 1, 'b': 2, 'c': [3, 4]}}),
        (LABELS * np.uint16(200), {'legend': {'a': 0, 'b': 200, 'c': 400, 'ignore': 51000}}),
        (COLOURS[LABELS.clip(0, 3)], {'legend': LEGEND}),
        (Image.fromarray(COLOURS[LABELS.clip(0, 3)]).convert('RGBA'), {'legend': LEGEND}),
        (with_palette(3 - LABELS.clip(0, 3), COLOURS[::-1]), {'legend': LEGEND}),
    ],
)
def test_every_way_to_write_a_mask_gives_the_same(mask, options, src, run):
    scene(src, mask)
    data = run('masks', **options)
    assert stored(data) == LABELS.tolist()
    assert data.manifest.splits['train'].per_class == {'a': 4, 'b': 4, 'c': 4}


@pytest.mark.parametrize(
    'mask, options, message',
    [
        (LABELS, {}, r'say what the values in .*a\.png mean'),
        (LABELS, {'classes': ['a', 'b']}, r'a\.png has 2 at x=2, y=0'),
        (COLOURS[LABELS.clip(0, 3)] // 2, {'legend': LEGEND}, r'a\.png has \[4, 4, 4\]'),
        (with_palette(LABELS % 2, [9, 9, 9, 1, 2, 3]), {'legend': LEGEND}, r'has \[1, 2, 3\]'),
        (LABELS % 2 * 255, {'classes': ['a', 'b']}, 'fewer than two classes.*255 is ignored'),
        (LABELS, {'legend': {'a': 0, 'b': 0}}, "gives 0 to 'b' and to another"),
        (LABELS, {'legend': {'a': 0, 'b': [1, 2, 300]}}, 'neither a value nor a colour'),
        (LABELS, {'legend': {'a': 0, 'b': 1}, 'classes': ['a', 'b']}, 'leave out --classes'),
    ],
)
def test_a_mask_that_is_not_understood_is_named(mask, options, message, src, run):
    scene(src, mask)
    with pytest.raises(UserError, match=message):
        run('masks', **options)


@pytest.mark.parametrize('text', ['a,0,0,0', '[]', '{"a": 0, "a": 1, "b": 2}', '{"a": "#12"}'])
def test_a_faulty_legend_file_is_named(text, src, run):
    scene(src, LABELS)
    write(src / 'legend.json', text)
    with pytest.raises(UserError, match=r'legend\.json is no legend'):
        run('masks', legend=src / 'legend.json')


@pytest.mark.parametrize(
    'folder, name', [('img_dir', 'ann_dir/a.png'), ('.', 'a_mask.png'), ('photos', 'GT/A.tif')]
)
def test_masks_are_found_in_the_usual_places(folder, name, src, run):
    scene(src, LABELS, [folder], name)
    assert stored(run('masks', classes=['a', 'b', 'c'])) == LABELS.tolist()


def test_a_namesake_from_another_place_is_no_label(src, run):
    for place in ('Tile 1', 'Tile 2'):
        scene(src / place, LABELS)
    (src / 'Tile 2/masks/a.png').unlink()
    with pytest.raises(UserError, match=r'Tile 2/images/a\.jpg has no label file'):
        run('masks', classes=['a', 'b', 'c'])


@pytest.mark.parametrize('kind, name', [('masks', 'masks/3.png'), ('pairs', 'B/3.png')])
def test_a_size_mismatch_is_named(kind, name, src, run):
    options = write_download(kind, src)
    save(src / name, np.zeros((50, 60, 3), np.uint8))
    with pytest.raises(UserError, match=f'{name} is for 60 x 50 px'):
        run(kind, **options)


def test_scored_tiles_hold_each_pixel_once_and_training_tiles_all_theirs(src, run):
    write_download('isaid', src)
    data = run('isaid', tile=56, overlap=24)
    labels = {tuple(colour): label for label, colour in enumerate(ISAID.values())}
    for split, name in (('train', 'P0000'), ('val', 'P0003')):
        colours = np.array(Image.open(next(src.rglob(f'{name}_instance_color_RGB.png'))))
        truth = np.array([[labels[tuple(pixel)] for pixel in row] for row in colours.tolist()])
        cover = np.zeros_like(truth)
        for record in (r for r in data.records(split) if r['scene'] == name):
            (x, y), mask = record['offset'], data.read(record, 'mask')
            assert (mask == truth[y : y + 56, x : x + 56])[mask != 255].all()
            assert split == 'val' or mask.max() < 255
            cover[y : y + 56, x : x + 56] += mask != 255
        assert (cover.min(), cover.max() == 1) == (1, split == 'val')
    assert list(data.manifest.splits['val'].per_class.values()) == [2 * 3 * 16 * 16] * 16


def test_isaid_in_the_devkit_layout_and_with_a_damaged_mask(src, run):
    write_download('isaid', src / 'download')
    for path in (src / 'download').rglob('*.png'):
        folder = src / 'devkit' / path.relative_to(src / 'download').parts[0] / 'images'
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    assert run('isaid', src / 'devkit').records() == run('isaid', src / 'download').records()
    save(src / 'devkit/val/images/P0003_instance_color_RGB.png', np.ones((96, 128, 3), np.uint8))
    with pytest.raises(UserError, match=r'P0003_instance_color_RGB\.png has \[1, 1, 1\]'):
        run('isaid', src / 'devkit')


def test_potsdam_has_24_training_and_14_test_tiles():
    assert (len(set(POTSDAM_TRAIN)), len(set(POTSDAM_TEST) - set(POTSDAM_TRAIN))) == (24, 14)


def test_potsdam_recovers_its_damaged_labels(src, run):
    write_download('potsdam', src)
    for labels, side in (('full', 16), ('eroded', 15)):
        data = run('potsdam', labels=labels)
        assert list(data.manifest.splits['train'].per_class.values()) == [4 * 8 * side**2] * 6
        assert data.manifest.settings['labels'] == labels
    assert run('potsdam', exclude=['7_10']).sizes() == {'train': 3, 'test': 2}

    labels = src / '5_Labels_all_noBoundary'
    shutil.copy(next(labels.glob('*4_12*.tif')), next(labels.glob('*2_13*.tif')))
    with pytest.raises(UserError, match=r'2_13_label_noBoundary\.tif has .* no class'):
        run('potsdam')


def test_potsdam_prefers_the_participants_labels(src, run):
    write_download('potsdam', src)
    name = '5_Labels_for_participants/top_potsdam_4_12_label.tif'
    save(src / name, np.full((96, 128, 3), (0, 255, 0), np.uint8))
    data = run('potsdam', labels='full')
    assert (data.read(data.record('4_12'), 'mask') == 3).all()


def test_potsdam_bands_come_from_whichever_product_holds_them(src, run):
    write_download('potsdam', src)
    irrg = np.array(Image.open(src / '3_Ortho_IRRG/top_potsdam_2_10_IRRG.tif'))
    assert run('potsdam', bands='rgbir').manifest.bands.count == 4
    for archive in ('3_Ortho_IRRG', '4_Ortho_RGBIR'):
        data = run('potsdam')
        assert data.manifest.settings['bands'] == 'irrg'
        assert (data.read(data.record('2_10')) == irrg).all()
        shutil.rmtree(src / archive)
    assert 'RGB bands, where the paper uses IRRG.' in run('potsdam').manifest.partial
    with pytest.raises(UserError, match='for the irrg bands'):
        run('potsdam', bands='irrg')


CHANGED = np.array([[0, 1, 1, 0]], np.uint8)


@pytest.mark.parametrize(
    'kind, mask',
    [
        ('levir-cd', np.array([[0, 255, 254, 127]], np.uint8)),
        ('levir-cd', np.dstack([CHANGED * 255] * 3)),
        ('pairs', CHANGED),
        ('pairs', CHANGED.astype(bool)),
        ('pairs', np.array([[0, 255, 254, 0]], np.uint8)),
        ('pairs', with_palette(1 - CHANGED, [255, 255, 255, 0, 0, 0])),
    ],
)
def test_change_is_stored_as_one(kind, mask, src, run):
    scene(src, mask, 'AB', 'label/a.png')
    data = run(kind)
    assert stored(data) == CHANGED.tolist()
    assert data.manifest.splits['train'].per_class == {'unchanged': 2, 'changed': 2}


def test_change_masks_with_both_1_and_255_need_a_legend(src, run):
    scene(src, np.array([[0, 1, 255]], np.uint8), ['before', 'after'])
    with pytest.raises(UserError, match=r'a\.png marks pixels with 1 .*--legend'):
        run('pairs')
    legend = {'unchanged': 0, 'changed': 1, 'ignore': 255}
    assert stored(run('pairs', legend=legend)) == [[0, 1, 255]]


def test_a_missing_second_date_is_named(src, run):
    write_download('pairs', src)
    (src / 'B/3.png').unlink()
    with pytest.raises(UserError, match=r'A/3\.png has no second date'):
        run('pairs')
    assert sum(run('pairs', exclude=['3.png']).sizes().values()) == 9


def test_levir_cd_unpacked_into_one_folder_or_with_lists(src, run):
    write_download('levir-cd', src / 'apart')
    for split in ('train', 'val', 'test'):
        shutil.copytree(src / 'apart' / split, src / 'one', dirs_exist_ok=True)
    assert run('levir-cd', src / 'one').sizes() == {'train': 4, 'val': 2, 'test': 2}
    write(src / 'one/list/train.txt', 'train_1.png\ntrain_2.png\n')
    write(src / 'one/list/val.txt', 'val_1.png\n')
    data = run('levir-cd', src / 'one')
    assert data.sizes() == {'train': 2, 'val': 1}
    assert data.manifest.roles == {'train': ['train'], 'val': [], 'test': ['val']}
