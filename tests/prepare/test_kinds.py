"""Every kind, from its download to the prepared format."""

import os
import shutil
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from mmringmo.cli import main
from mmringmo.errors import UserError
from mmringmo.manifest import Manifest
from mmringmo.prepare.kinds import KINDS
from tests.support.layouts import pack, write, write_download

DRAWN = {'train': 7, 'val': 1, 'test': 2}
# The images of each split, then the splits to train on, to choose checkpoints on and to score.
EXPECTED = {
    'ucm': ({'train': 84, 'test': 21}, 'train//test'),
    'aid': ({'train': 60, 'test': 90}, 'train//test'),
    'resisc45': ({'train': 45, 'test': 180}, 'train//test'),
    'dior': ({'train': 3, 'val': 2, 'test': 5}, 'train val//test'),
    'fair1m': ({'train': 10, 'val': 10, 'test': 3}, 'train//val'),
    'isaid': ({'train': 4, 'val': 2}, 'train//val'),
    'potsdam': ({'train': 4, 'test': 2}, 'train//test'),
    'levir-cd': ({'train': 4, 'val': 2, 'test': 2}, 'train/val/test'),
    'unlabelled': ({'train': 9, 'test': 1}, 'train//test'),
    'folders': ({'train': 12, 'test': 3}, 'train//test'),
    'voc': (DRAWN, 'train/val/test'),
    'coco': ({'train': 6, 'val': 4}, 'train//val'),
    'dota': (DRAWN, 'train/val/test'),
    'masks': (DRAWN, 'train/val/test'),
    'pairs': (DRAWN, 'train/val/test'),
}


def snapshot(folder):
    return {p: (p.stat().st_mtime_ns, p.stat().st_size) for p in folder.rglob('*')}


@pytest.mark.parametrize('kind', KINDS)
def test_labels_lie_on_their_pixels(kind, src, run):
    """The generated scenes are painted in their labels' colours."""
    options = write_download(kind, src)
    options |= {} if KINDS[kind].task == 'classify' else {'tile': 64, 'overlap': 16}
    options |= {'bands': 'rgb'} if kind == 'potsdam' else {}
    before = snapshot(src)
    data = run(kind, **options)
    assert snapshot(src) == before

    manifest, (sizes, roles) = data.manifest, EXPECTED[kind]
    assert manifest == Manifest.load(data.root)
    assert data.sizes() == sizes
    assert '/'.join(' '.join(manifest.roles[role]) for role in ('train', 'val', 'test')) == roles
    assert len({record['scene'] for record in data.records()}) == sum(sizes.values())
    assert bool(manifest.partial) == bool(KINDS[kind].expected)
    assert np.array(Image.open(data.root / 'contact_sheet.jpg')).std() > 20

    palette, checked = np.array(manifest.palette), 0
    for record in data.records():
        image = data.read(record).astype(int)
        assert image.shape == (record['height'], record['width'], 3)
        if 'label' in record:
            seen, wanted = image.mean(axis=(0, 1)), palette[record['label']]
        elif 'image2' in record:
            mask = data.read(record, 'mask')
            changed = (data.read(record, 'image2') != image).any(axis=2)
            seen, wanted = 255 * changed[mask != 255], 255 * mask[mask != 255].astype(int)
            assert image.max() < 80
        elif 'mask' in record:
            mask = data.read(record, 'mask')
            seen, wanted = image[mask != 255], palette[mask[mask != 255]]
        elif 'boxes' in record:
            used = ~np.array(record['ignore'], bool)
            if not used.any():
                continue
            points = np.reshape(record['boxes'], (len(used), -1, 2))[used]
            x, y = points.mean(axis=1).astype(int).T
            seen, wanted = image[y, x], palette[record['labels']][used]
        else:
            continue
        assert np.abs(seen - wanted).mean() < 12
        checked += 1
    assert checked >= sizes['train'] or kind == 'unlabelled'


@pytest.mark.parametrize('kind', ['ucm', 'dior', 'fair1m', 'isaid', 'potsdam', 'levir-cd'])
def test_archives_give_the_same_as_folders(kind, src, run, tmp_path):
    write_download(kind, src)
    write_download(kind, tmp_path / 'zips', packed=True)
    assert {path.suffix for path in (tmp_path / 'zips').rglob('*.*')} == {'.zip'}
    loose, packed = run(kind), run(kind, tmp_path / 'zips')
    assert packed.records() == loose.records()
    record = loose.records()[-1]
    assert (packed.read(record) == loose.read(record)).all()

    shutil.copytree(tmp_path / 'zips', src, dirs_exist_ok=True)
    assert run(kind).records() == loose.records(), 'archives beside their unpacked copies'


def test_an_archive_beside_an_edited_copy_is_refused(src, run, tmp_path):
    write_download('voc', tmp_path / 'voc')
    shutil.copytree(tmp_path / 'voc', src / 'voc')
    pack(src / 'voc')
    shutil.copytree(tmp_path / 'voc', src / 'voc')
    next(src.rglob('*.xml')).unlink()
    with pytest.raises(UserError, match=r'voc\.zip lies beside a copy that lacks'):
        run('voc')


def test_the_source_may_be_one_archive(src, run):
    write_download('voc', src)
    pack(src)
    assert run('voc', f'{src}.zip').sizes() == DRAWN


@pytest.mark.parametrize('kind', KINDS)
def test_a_source_without_the_data_is_named(kind, src, run, tmp_path):
    with pytest.raises(UserError, match='does not exist'):
        run(kind)
    write(src / 'download.rar', 'Rar!')
    with pytest.raises(UserError, match=r'holds no .*unpack .*download\.rar'):
        run(kind)
    assert not list(tmp_path.glob('out*'))


def test_an_archive_made_on_windows(src, run, tmp_path):
    write_download('dota', src)
    with ZipFile(tmp_path / 'données.zip', 'w') as archive:
        for path in src.rglob('*.*'):
            archive.write(path, f'été\\{path.parent.name}\\{path.name}')
    assert run('dota', tmp_path / 'données.zip').sizes() == DRAWN


def test_a_cut_off_archive_is_named(src, run):
    write_download('levir-cd', src, packed=True)
    (src / 'val.zip').write_bytes((src / 'val.zip').read_bytes()[:-200])
    with pytest.raises(UserError, match=r'val\.zip is damaged'):
        run('levir-cd')


@pytest.mark.parametrize(
    'kind, options, message',
    [
        ('yolo', {}, 'no kind of source'),
        ('ucm', {'tile': 64}, 'ucm takes no --tile'),
        ('dior', {'train_ratio': 0.5}, 'dior takes no --train-ratio'),
        ('voc', {'train_ratio': 80}, '--train-ratio must be'),
        ('voc', {'train_ratio': 0.8, 'val_ratio': 0.2}, 'nothing to test on'),
        ('voc', {'tile': 64, 'overlap': 64}, '--overlap must be'),
        ('voc', {'tile': -5}, '--tile must be'),
        ('voc', {'seed': -1}, '--seed must be'),
        ('voc', {'bands': [0, 1]}, '--bands takes band numbers'),
        ('voc', {'classes': ['car', 'Car']}, 'one name twice'),
        ('voc', {'exclude': ['77']}, "--exclude names '77'"),
        ('voc', {'workers': 0}, '--workers must be'),
    ],
)
def test_bad_options_are_named(kind, options, message, src, run):
    write_download('voc', src)
    with pytest.raises(UserError, match=message):
        run(kind, **options)


def test_the_command_reports_counts_and_losses(src, tmp_path, capsys):
    write_download('dior', src)
    (src / 'JPEGImages-test/11730.jpg').unlink()
    assert main(['prepare', 'dior', str(src), str(tmp_path / '[red]out')]) == 0
    lines = [' '.join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert 'test 4 11,738 4 the score' in lines
    assert 'Partial: 4 test images, where the benchmark has 11,738.' in lines
    assert any(line.startswith('Dropped label files') and '11730.xml' in line for line in lines)
    assert lines[-1].endswith('[red]out/contact_sheet.jpg')


def test_it_needs_neither_torch_nor_a_unicode_terminal(src, tmp_path):
    write_download('voc', src)
    script = (
        'import sys; sys.modules.update(torch=None, mmengine=None, mmcv=None, cv2=None);'
        'from mmringmo.cli import main; sys.exit(main(sys.argv[1:]))'
    )
    arguments = ['prepare', 'voc', src, tmp_path / 'out', '--classes', 'ship, storage tank,car,车']
    subprocess.run(
        [sys.executable, '-c', script, *arguments, '--bands', '3,2,1'],
        check=True,
        env=os.environ | {'PYTHONIOENCODING': 'ascii'},
    )
    assert Manifest.load(tmp_path / 'out').classes == ['ship', 'storage tank', 'car', '车']
