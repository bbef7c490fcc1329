"""Classification and pretraining sources."""

import os
import shutil
import sys

import numpy as np
import pytest

from mmringmo.errors import UserError
from mmringmo.splits import split_per_class
from tests.support.layouts import noise, save, write, write_download


def images(folder, *names):
    random = np.random.RandomState(0)
    for name in names:
        save(folder / name, noise(random, 8, 8))


def test_a_partial_benchmark_has_the_classes_present(src, run):
    images(src, *(f'Images/{c}/{c}{n}.tiff' for c in ('Tennis_Court', 'beach') for n in range(5)))
    images(src, 'Images/thumbnails/a.png', 'preview.png')
    data = run('ucm')
    assert data.manifest.classes == ['beach', 'tenniscourt']
    assert data.manifest.splits['test'].per_class == {'beach': 1, 'tenniscourt': 1}
    assert data.manifest.partial[0].startswith('2 of the 21 classes; missing: agricultural')
    assert data.findings('dropped', 'outside') == {'a.png': 1, 'preview.png': 1}


def test_the_stored_split_can_be_drawn_again_from_the_records(src, run):
    write_download('folders', src)
    for number in range(4):
        shutil.copy(src / 'car/0.png', src / f'car/copy {number}.png')
    data = run('folders', train_ratio=0.6, seed=3)
    records = sorted(data.records(), key=lambda record: record['scene'])
    train = split_per_class([r['label'] for r in records], [r['digest'] for r in records], 0.6, 3)
    assert [r for r, chosen in zip(records, train, strict=True) if chosen] == data.records('train')
    assert not {r['digest'] for r in data.records('train')} & {
        r['digest'] for r in data.records('test')
    }
    assert len(data.findings('kept', 'identical')) == 4


def test_stray_files_become_neither_classes_nor_samples(src, run):
    images(src / 'wrapper', 'a/1.PNG', 'a/1.jpg', 'a/deeper/1.png', 'b/1.tif', 'b/2.tif', 'map.png')
    images(src / 'wrapper', '.ipynb_checkpoints/1.png', 'a/moving.gif')
    for name in ('__MACOSX/a/1.png', 'a/._1.png', 'a/Thumbs.db', 'notes/readme.txt'):
        write(src / 'wrapper' / name, 'no image')
    (src / 'wrapper/a/loop').symlink_to(src)
    data = run('folders', train_ratio=1)
    assert data.manifest.splits['train'].per_class == {'a': 3, 'b': 2}
    assert data.findings('dropped', '') == {'map.png': 1, 'moving.gif': 1}


def test_classes_are_matched_by_name_not_by_position(src, run):
    write_download('folders', src)
    data = run('folders', classes=['Storage_Tank', 'ship', 'car'])
    assert data.record('car/0.png')['label'] == 2
    with pytest.raises(UserError, match=r"0\.png has the unknown class 'car'"):
        run('folders', classes=['ship', 'storage tank'])


def test_split_folders_are_honoured_unless_a_ratio_is_given(src, run):
    images(src, *(f'{s}/{c}/{n}.png' for s in ('Train', 'valid') for c in 'ab' for n in range(2)))
    data = run('folders')
    assert all(record['scene'].startswith('valid/') for record in data.records('val'))
    assert data.manifest.roles == {'train': ['train'], 'val': [], 'test': ['val']}
    assert run('folders', train_ratio=0.75).sizes() == {'train': 6, 'test': 2}
    images(src, 'extra/a/0.png')
    with pytest.raises(UserError, match='extra/ beside the split folder'):
        run('folders')


def test_split_lists_tell_namesakes_apart_by_their_folders(src, run):
    images(src, 'a/0.png', 'a/1.png', 'b/0.png', 'b/1.png')
    write(src / 'train.txt', 'a/0.png 0\n/home/me/data/b/1.png,1\n')
    write(src / 'test.txt', 'a\\1\nb/0.png\n')
    assert [r['scene'] for r in run('folders').records('test')] == ['a/1.png', 'b/0.png']


def test_an_image_in_two_given_splits_is_reported(src, run):
    images(src, 'train/a/0.png', 'train/b/1.png')
    images(src, 'test/a/2.png')
    assert run('folders').findings('kept', 'ANOTHER split') == {'0.png': 1}


def test_train_can_be_a_class(src, run):
    images(src, 'train/0.png', 'train/1.png', 'bus/0.png', 'bus/1.png')
    assert run('folders').manifest.classes == ['bus', 'train']


@pytest.mark.parametrize(
    'names, message',
    [
        (['0.png'], 'no class folders'),
        (['a/0.png'], 'no second class folder beside a/'),
        (['train/0.png', 'test/0.png'], 'no class folders within test, train'),
    ],
)
def test_a_source_without_classes_is_refused(names, message, src, run):
    images(src, *names)
    with pytest.raises(UserError, match=message):
        run('folders')


def test_pretraining_leaves_masks_out(src, run):
    images(src, 'Ann Arbor/0.png', 'test/images/1.png', 'test/masks/1.png')
    data = run('unlabelled', train_ratio=1)
    assert [r['scene'] for r in data.records()] == ['Ann Arbor/0.png', 'test/images/1.png']
    assert data.findings('kept', 'flatter') == {'1.png': 1}


@pytest.mark.skipif(sys.platform != 'linux', reason='other systems allow no such name')
def test_a_name_in_another_encoding_is_named(src, run):
    images(src, os.fsdecode(b'\xb3\xb5.png'), '车.png')
    with pytest.raises(UserError, match='is not UTF-8: rename it'):
        run('unlabelled')
