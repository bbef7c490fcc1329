"""Nothing half-written, nothing overwritten unasked, and memory that does not follow the scene."""

import io
import os
import resource
import signal
import sys
import tracemalloc

import numpy as np
import pytest
import rasterio.shutil

from mmringmo.errors import UserError
from mmringmo.prepare.source import RESULTS_MARK
from tests.support.scenes import UTM, Known, coloured, read_labels, write_raster

NOISE = np.random.default_rng(0).integers(0, 3, (400, 300))
TASKS = ['segment', 'detect', 'classify']


def files_in(folder):
    paths = (path for path in folder.rglob('*') if path.name != RESULTS_MARK)
    return sorted(path.relative_to(folder).as_posix() for path in paths)


@pytest.mark.parametrize('suffix', ['tif', 'png', 'jpg'])
def test_a_truncated_file_gets_no_result_and_the_others_do(suffix, tmp_path):
    for name in ('a', 'b', 'c'):
        write_raster(tmp_path / f'in/{name}.{suffix}', coloured(NOISE))
    broken = tmp_path / f'in/b.{suffix}'
    os.truncate(broken, broken.stat().st_size * 2 // 3)
    with pytest.raises(UserError, match=rf'b\.{suffix} is not a readable image(.|\n)*1 of 3'):
        Known('segment').predict(tmp_path / 'in', out=tmp_path / 'out')
    assert files_in(tmp_path / 'out') == ['a.png', 'a.tif', 'c.png', 'c.tif']


class Stopping(Known):
    def __call__(self, pixels, threshold=0):
        if len(self.batches) == 5:
            self.stop()
        return super().__call__(pixels)

    def stop(self):
        raise KeyboardInterrupt


@pytest.mark.parametrize('task', TASKS)
def test_an_interrupted_run_leaves_the_earlier_result(task, tmp_path):
    image, out = write_raster(tmp_path / 'a.tif', coloured(NOISE) // 2), tmp_path / 'out'
    Known(task).predict(image, out=out)
    before = {path: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(UserError, match='--overwrite'):
        Known(task).predict(image, out=out)
    with pytest.raises(KeyboardInterrupt):
        Stopping(task).predict(image, out=out, overwrite=True, batch_size=1)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def in_a_child(function):
    """Its exit status, or minus the signal that ended it."""
    if not (child := os.fork()):
        try:
            function()
            os._exit(0)
        except UserError as error:
            os._exit(1 if 'could not be written' in str(error) else 2)
        finally:
            os._exit(3)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_a_killed_run_shows_nothing_and_the_next_tidies_up(tmp_path):
    image, out = write_raster(tmp_path / 'a.tif', coloured(NOISE)), tmp_path / 'out'
    model = Stopping('segment')
    model.stop = lambda: os.kill(os.getpid(), signal.SIGKILL)
    assert in_a_child(lambda: model.predict(image, out=out, batch_size=1)) == -signal.SIGKILL
    assert [path.name for path in out.iterdir()] == ['.a.unfinished']
    Known('segment').predict(image, out=out)
    assert files_in(out) == ['a.png', 'a.tif']


@pytest.mark.parametrize('limit', [500, 30_000, 200_000, 1_500_000])
def test_a_write_that_fails_is_reported_and_leaves_nothing(limit, tmp_path):
    image, out = write_raster(tmp_path / 'a.tif', coloured(NOISE), **UTM), tmp_path / 'out'

    def run():
        # The limit would also cut short a late import's cache, and pytest's file of output.
        sys.dont_write_bytecode, sys.stderr = True, io.StringIO()
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        Known('segment').predict(image, out=out, polygons=True)

    assert in_a_child(run) == 1 and not files_in(out)


def test_an_input_is_never_replaced(tmp_path):
    image = write_raster(tmp_path / '2020/a.tif', coloured(NOISE))
    rasterio.shutil.copy(image, image.with_suffix('.vrt'), driver='VRT')
    for source in (image, image.with_suffix('.vrt'), image.parent, tmp_path):
        with pytest.raises(UserError, match=r'give another --out$'):
            Known('segment').predict(source, out=image.parent, overwrite=True)
    assert files_in(image.parent) == ['a.tif', 'a.vrt']


def test_overviews_of_an_earlier_result_do_not_outlive_it(tmp_path):
    image = write_raster(tmp_path / 'a.tif', coloured(NOISE))
    Known('segment').predict(image, out=tmp_path / 'out')
    (tmp_path / 'out/a.tif.ovr').touch()
    Known('segment').predict(image, out=tmp_path / 'out', overwrite=True, bands=[3, 2, 1])
    assert files_in(tmp_path / 'out') == ['a.png', 'a.tif']
    assert (read_labels(tmp_path / 'out/a.tif') == 2 - NOISE).all()


def test_memory_does_not_grow_with_the_scene(tmp_path):
    class Forgetful(Known):
        def __call__(self, pixels, threshold=0):
            self.batches.clear()
            return super().__call__(pixels)

    peaks = []
    for side in (2048, 6144):
        pixels = np.full((side, side, 3), 9, np.uint8)
        image = write_raster(tmp_path / f'{side}.tif', pixels, tiled=True, compress='zstd')
        tracemalloc.start()
        Forgetful('segment', tile=512, overlap=64).predict(image, out=tmp_path / 'out')
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
