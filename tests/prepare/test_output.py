"""The output folder: resuming, refusing, and staying apart from the source."""

import shutil
import tracemalloc

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

from mmringmo.errors import UserError
from mmringmo.prepare import run as steps
from mmringmo.prepare.folder import JOURNAL, LOCK
from tests.support.layouts import noise, save, write, write_download


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob('*') if p.is_file()}


@pytest.fixture
def writes(monkeypatch):
    """The scenes that were written. The run is interrupted when there are `limit` of them."""

    class Writes(list):
        limit = None

    done, write_scene = Writes(), steps.write_scene

    def counted(scene, *arguments):
        if len(done) == done.limit:
            raise KeyboardInterrupt
        done.append(scene.id)
        return write_scene(scene, *arguments)

    monkeypatch.setattr(steps, 'write_scene', counted)
    return done


def test_an_interrupted_run_goes_on_to_the_same_result(src, run, tmp_path, writes):
    options = write_download('masks', src) | {'tile': 64, 'workers': 1}
    out, writes.limit = tmp_path / 'resumed', 6
    with pytest.raises(KeyboardInterrupt):
        run('masks', out=out, **options)
    assert not (out / 'dataset.json').exists()
    with (out / JOURNAL).open('a') as journal:
        journal.write('\n{"cut sho')
    next(out.glob('masks/*/0-*')).unlink()

    with pytest.raises(UserError, match=r'begun with other settings .*"tile": 64'):
        run('masks', out=out, **options | {'tile': 32})
    writes.clear()
    writes.limit = None
    run('masks', out=out, **options)
    assert 'images/0' in writes
    assert 'images/1' not in writes
    assert contents(out) == contents(run('masks', **options).root)


def test_a_finished_folder_is_kept_or_refused(src, run, writes):
    write_download('voc', src)
    data = run('voc')
    before = contents(data.root)
    assert run('voc', out=data.root).manifest == data.manifest
    assert len(writes) == 10
    with pytest.raises(UserError, match='other data or with other settings'):
        run('voc', out=data.root, seed=1)
    label = src / 'Annotations/3.xml'
    label.write_text(label.read_text().replace('car', 'ship'))
    with pytest.raises(UserError, match='other data or with other settings'):
        run('voc', out=data.root)
    assert contents(data.root) == before


def test_after_a_fault_the_remedy_may_be_another_option(src, run, tmp_path):
    options = write_download('masks', src) | {'tile': 64}
    save(src / 'masks/4.png', np.full((96, 128, 3), 7, np.uint8))
    with pytest.raises(UserError, match=r'4\.png has \[7, 7, 7\]'):
        run('masks', out=tmp_path / 'again', **options)
    options |= {'exclude': ['4'], 'tile': 96}
    again = run('masks', out=tmp_path / 'again', **options)
    assert contents(again.root) == contents(run('masks', **options).root)


def test_other_files_are_never_overwritten(src, run, tmp_path):
    write_download('voc', src)
    write(tmp_path / 'mine/dataset.json', '{}')
    for out in (tmp_path / 'mine', tmp_path / 'mine/dataset.json'):
        with pytest.raises(UserError, match='already holds something else'):
            run('voc', out=out)
    for out in (src, tmp_path):
        with pytest.raises(UserError, match='is or holds the source'):
            run('voc', out=out)
    assert (tmp_path / 'mine/dataset.json').read_text() == '{}'


def test_two_runs_cannot_share_a_folder(src, run, tmp_path):
    write_download('voc', src)
    write(tmp_path / 'busy' / JOURNAL, '')
    with FileLock(tmp_path / 'busy' / LOCK), pytest.raises(UserError, match='another `prepare`'):
        run('voc', out=tmp_path / 'busy')


def test_output_within_the_source_is_not_read_as_data(src, run):
    write_download('folders', src)
    first = run('folders', out=src / 'prepared')
    assert run('folders', out=src / 'prepared').manifest == first.manifest
    assert run('folders', out=src / 'second').records() == first.records()


def test_the_output_stands_alone(src, run, tmp_path):
    write_download('voc', src)
    original = (src / 'JPEGImages/3.jpg').read_bytes()
    data = run('voc')
    shutil.rmtree(src)
    data.root = data.root.rename(tmp_path / 'moved')
    assert (data.root / data.record('/3')['image']).read_bytes() == original


@pytest.mark.parametrize('suffix', ['jpg', 'png', 'tif', 'bmp', 'webp'])
def test_every_cut_off_image_is_named(suffix, src, run):
    for name in 'abc':
        save(src / f'{name}.{suffix}', noise(np.random.RandomState(0), 200, 200))
    for name in 'ac':
        path = src / f'{name}.{suffix}'
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(UserError, match=rf'a\.{suffix} is not a readable.*\n.*c\.{suffix} is not'):
        run('unlabelled')


def test_memory_does_not_grow_with_the_height_of_a_scene(src, run):
    peaks = []
    for height in (2048, 8 * 2048):
        save(src / f'{height}/a.png', np.zeros((height, 1024, 3), np.uint8))
        tracemalloc.start()
        run('unlabelled', src / str(height), tile=1024)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 8 * 2048 * 1024 * 3 / 4


def test_an_image_past_the_size_limit_is_refused(src, run, monkeypatch):
    monkeypatch.setattr('mmringmo.prepare.survey.MAX_STRIP_BYTES', 64 * 100 * 3)
    src.mkdir()
    Image.new('RGB', (100, 300)).save(src / 'wide.png')
    with pytest.raises(UserError, match=r'wide\.png is 100 x 300 px.*smaller --tile'):
        run('unlabelled')
    assert len(run('unlabelled', tile=64).records()) == 10
