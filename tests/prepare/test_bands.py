import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp

from mmringmo.errors import UserError
from mmringmo.manifest import Bands
from tests.support.layouts import save

pytestmark = pytest.mark.filterwarnings('ignore::rasterio.errors.NotGeoreferencedWarning')


def random_bands(count, dtype='uint8', top=255):
    return np.random.RandomState(count).uniform(1, top, (40, 70, count)).astype(dtype)


def save_tiff(path, pixels, roles=None, **profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, count = pixels.shape
    with rasterio.open(
        path, 'w', 'GTiff', width, height, count, dtype=pixels.dtype, **profile
    ) as f:
        if roles:
            f.colorinterp = [ColorInterp[role] for role in roles.split()]
        f.write(pixels.transpose(2, 0, 1))


def mosaic(data):
    """The only scene, put together from its tiles."""
    whole = np.zeros((40, 70, data.manifest.bands.count), data.manifest.bands.dtype)
    for record in data.records():
        x, y = record['offset']
        whole[y : y + record['height'], x : x + record['width']] = data.read(record)
    return whole


@pytest.mark.parametrize('tile', [0, 32])
@pytest.mark.parametrize(
    'count, dtype', [(1, 'uint8'), (4, 'uint8'), (3, 'uint16'), (5, 'int16'), (2, 'float32')]
)
def test_any_bands_are_kept_exactly_and_measured(count, dtype, tile, src, run):
    pixels = random_bands(count, dtype, 255 if dtype == 'uint8' else 4095)
    save_tiff(src / 'a.tif', pixels, photometric='MINISBLACK')
    data = run('unlabelled', tile=tile, overlap=tile // 4)
    bands = data.manifest.bands
    assert (bands.count, bands.dtype) == (count, dtype)
    assert bands.mean == pytest.approx(pixels.mean(axis=(0, 1), dtype=float))
    assert bands.std == pytest.approx(pixels.std(axis=(0, 1), dtype=float))
    assert (mosaic(data) == pixels).all()


def test_only_training_images_are_measured(src, run):
    for split, value in (('train', 100), ('test', 4000)):
        for name in 'ab':
            save_tiff(src / f'{split}/{name}/0.tif', np.full((8, 8, 1), value, 'uint16'))
    assert run('folders').manifest.bands == Bands(1, 'uint16', [100], [1])


def test_photos_of_all_sorts_become_rgb(src, run):
    red = Image.new('RGB', (8, 8), (255, 0, 0))
    src.mkdir()
    for mode in ('RGB', 'RGBA', 'P', 'L', 'LA'):
        red.convert(mode).save(src / f'{mode}.png')
    red.convert('RGBA').save(src / 'RGBA.tif')
    save_tiff(src / 'BGR.tif', np.array(red)[..., ::-1], 'blue green red', photometric='MINISBLACK')
    data = run('unlabelled')
    assert data.manifest.bands == Bands()
    assert len(data.records()) == 7
    for record in data.records():
        colour = [76, 76, 76] if record['scene'].startswith('L') else [255, 0, 0]
        assert data.read(record)[0, 0].tolist() == colour


def test_near_infrared_marked_as_alpha_is_a_question(src, run):
    pixels = random_bands(4)
    save_tiff(src / 'a.tif', pixels)
    with pytest.raises(UserError, match=r'a\.tif marks band 4 as alpha.*--bands 1,2,3,4'):
        run('unlabelled')
    assert (mosaic(run('unlabelled', bands=[1, 2, 3, 4])) == pixels).all()
    data = run('unlabelled', bands=[4, 1, 2])
    assert (mosaic(data) == pixels[..., [3, 0, 1]]).all()
    assert data.manifest.settings['bands'] == [4, 1, 2]


def test_images_that_differ_in_bands_are_named(src, run):
    save_tiff(src / 'a.tif', random_bands(3))
    save_tiff(src / 'b.tif', random_bands(5))
    with pytest.raises(UserError, match=r'a\.tif has 3 bands.*b\.tif has 5.*--bands'):
        run('unlabelled')
    with pytest.raises(UserError, match=r'a\.tif has no band 5'):
        run('unlabelled', bands=[5])
    assert run('unlabelled', bands=[1, 2, 3]).manifest.bands == Bands()
    save_tiff(src / 'b.tif', random_bands(3, 'uint16'))
    with pytest.raises(UserError, match=r'of uint8.*of uint16.*one type'):
        run('unlabelled')


@pytest.mark.parametrize(
    'dtype, gap, nodata', [('float32', np.nan, None), ('float32', -9999, -9999), ('uint16', 0, 0)]
)
def test_missing_pixels_are_neither_measured_nor_trained_on(dtype, gap, nodata, src, run):
    pixels = random_bands(2, dtype)
    mean = pixels[:, 35:].mean(axis=(0, 1), dtype=float)
    pixels[:, :35] = gap
    save_tiff(src / 'images/a.tif', pixels, nodata=nodata)
    save(src / 'masks/a.png', np.indices((40, 70), np.uint8)[0] % 2)

    data = run('masks', classes=['a', 'b'])
    assert data.manifest.bands.mean == pytest.approx(mean)
    assert np.abs(mosaic(data)[:, :35] - mean).max() <= 0.5
    assert (mosaic(data)[:, 35:] == pixels[:, 35:]).all()
    mask = data.read(data.records()[0], 'mask')
    assert (mask[:, :35] == 255).all()
    assert data.manifest.splits['train'].per_class == {'a': 700, 'b': 700}
    assert run('unlabelled', tile=32).findings('dropped', 'missing data') == {'a.tif': 2}


def test_an_image_of_nothing_is_refused(src, run):
    save_tiff(src / 'a.tif', np.full((8, 8, 1), np.nan, 'float32'))
    with pytest.raises(UserError, match=r'a\.tif .* nothing but missing data'):
        run('unlabelled')
