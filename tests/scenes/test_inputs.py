"""Files as users bring them: the right result, or a message that names the way to it."""

import shutil
import zipfile

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio import Affine, warp

from mmringmo.errors import UserError
from mmringmo.manifest import Bands
from tests.support.scenes import UTM, Known, coloured, read_labels, write_raster

LABELS = np.random.default_rng(0).integers(0, 3, (9, 12)).repeat(10, 0).repeat(10, 1)
TWELVE_BITS = Bands(3, 'uint16', [1500.0] * 3, [900.0] * 3)


def test_a_folder_with_strays_twins_and_the_results_inside(tmp_path):
    root = tmp_path / 'my images'
    for name in ('a.PNG', 'a.tif', 'sub folder/a.b.tif', '.hidden/c.png'):
        write_raster(root / name, coloured(LABELS))
    (root / 'notes.txt').write_text('x')
    (root / '._a.tif').write_text('x')
    for out in (root / 'out', root / 'out', tmp_path / 'elsewhere'):
        results = Known('segment').predict(root, out=out, overwrite=True)
        names = sorted(result.files[0].relative_to(out).as_posix() for result in results)
        assert names == ['a.PNG.tif', 'a.tif.tif', 'sub folder/a.b.tif']
    assert all((read_labels(result.files[0]) == LABELS).all() for result in results)


def test_a_zip_archive_is_read_in_place_and_writes_nothing_outside(tmp_path):
    image = write_raster(tmp_path / 'a.png', coloured(LABELS))
    for name, member in (('good', 'x/a.png'), ('rooted', f'{tmp_path}/a.png')):
        with zipfile.ZipFile(tmp_path / f'{name}.zip', 'w') as archive:
            archive.writestr(zipfile.ZipInfo(member), image.read_bytes())
    Known('segment').predict(tmp_path / 'good.zip', out=tmp_path / 'out')
    assert (read_labels(tmp_path / 'out/x/a.tif') == LABELS).all()
    with pytest.raises(UserError, match='lead out'):
        Known('segment').predict(tmp_path / 'rooted.zip', out=tmp_path / 'out')


@pytest.mark.parametrize(
    ('card', 'pixels', 'message', 'remedy'),
    [
        ({}, coloured(LABELS)[..., [2, 1, 0, 0]], '--bands 1,2,3', dict(bands=[3, 2, 1])),
        (
            {},
            coloured(LABELS).astype(np.uint16) * 16,
            'uint16 .* 640 to 3840.*--scale',
            dict(scale=1 / 16),
        ),
        ({}, coloured(LABELS) / np.float32(255) - 1, '--scale', dict(scale=255, offset=255)),
        (dict(bands=TWELVE_BITS), coloured(LABELS), 'uint8 .*--scale', dict(scale=16)),
        (dict(bands=TWELVE_BITS), coloured(LABELS) * np.uint16(257), '--scale', dict(scale=0.06)),
        (dict(bands=TWELVE_BITS), coloured(LABELS) / np.float32(255), '--scale', dict(scale=4095)),
        (dict(chosen_bands='irrg'), coloured(LABELS), 'infrared.*--bands', dict(bands=[1, 2, 3])),
        (
            dict(chosen_bands=[3, 2, 1], source_bands=[4]),
            coloured(LABELS),
            'trained on bands 3,2,1 .*--bands',
            dict(bands=[1, 2, 3]),
        ),
    ],
)
def test_other_bands_or_values_name_the_option(card, pixels, message, remedy, tmp_path):
    image, model = write_raster(tmp_path / 'a.tif', pixels), Known('segment', **card)
    with pytest.raises(UserError, match=message) as error:
        model.predict(image, out=tmp_path / 'out')
    assert 'a.tif' in str(error.value) and not (tmp_path / 'out').exists()
    model.predict(image, out=tmp_path / 'out', **remedy)
    assert (read_labels(tmp_path / 'out/a.tif') == LABELS).all()
    brightest = 240 if model.card.bands.dtype == 'uint8' else 3800
    assert model.batches[0].max() == pytest.approx(brightest, rel=0.03)


def test_the_recorded_bands_are_reused_and_gaps_get_the_mean(tmp_path):
    pixels = coloured(LABELS)[..., [2, 1, 0, 0]] * np.float32(16)
    pixels[:5, :7] = np.nan
    model = Known('segment', TWELVE_BITS, chosen_bands=[3, 2, 1], source_bands=[4])
    model.predict(write_raster(tmp_path / 'a.tif', pixels), out=tmp_path / 'out')
    expected = np.where(np.isnan(pixels[..., 0]), 255, LABELS)
    assert (read_labels(tmp_path / 'out/a.tif') == expected).all()
    assert (model.batches[0][0, :5, :7] == 1500).all()


def test_an_internal_mask_is_missing_data(tmp_path):
    image = write_raster(tmp_path / 'a.tif', coloured(LABELS))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(image, 'r+') as raster:
        raster.write_mask(LABELS != 2)
    Known('segment').predict(image, out=tmp_path / 'out')
    assert (read_labels(tmp_path / 'out/a.tif') == np.where(LABELS == 2, 255, LABELS)).all()


def ground(profile, shape, changed):
    """A smooth landscape in UTM 33, seen on any grid, with or without a new square."""
    rows, columns = np.indices(shape).reshape(2, -1) + 0.5
    points = warp.transform(profile['crs'], UTM['crs'], *(profile['transform'] * (columns, rows)))
    x, y = ~UTM['transform'] * np.reshape(points, (2, *shape))
    value = 100 + 60 * np.sin(x / 6) * np.cos(y / 7)
    value += 90 * changed * ((abs(x - 80) < 20) & (abs(y - 60) < 10))
    return value[..., None].repeat(3, 2).astype(np.uint8)


@pytest.mark.parametrize('kind', ['shifted', 'finer', 'geographic'])
def test_a_second_date_on_another_grid_is_aligned(kind, tmp_path):
    second = dict(UTM, transform=UTM['transform'] * Affine.translation(30.5, -9.25))
    if kind == 'finer':
        second['transform'] *= Affine.scale(0.6)
    if kind == 'geographic':
        (x,), (y,) = warp.transform(UTM['crs'], 'EPSG:4326', [500_015.25], [4_650_005])
        second = dict(crs='EPSG:4326', transform=Affine(5e-6, 0, x, 0, -5e-6, y))
    before = write_raster(tmp_path / 'a.tif', ground(UTM, (120, 140), False), **UTM)
    after = write_raster(tmp_path / 'b.tif', ground(second, (240, 240), True), **second)
    Known('change').predict(before, after, out=tmp_path / 'out')
    labels = read_labels(tmp_path / 'out/a.tif')
    assert (labels[:, :30] == 255).all() and (labels[51:69, 61:99] == 1).all()
    labels[49:71, 59:101] = 0
    assert not labels[:, 32:].any()


@pytest.mark.parametrize(
    ('first', 'second', 'message'),
    [
        ({}, {}, 'needs a georeference in both'),
        (UTM, dict(UTM, crs='EPSG:32634'), 'different places'),
        (UTM, dict(UTM, transform=UTM['transform'] * Affine.scale(20)), 'factor of 20'),
        (UTM, dict(transform=UTM['transform'] * Affine.scale(2)), 'coordinate system in both'),
    ],
)
def test_dates_that_cannot_be_aligned_are_refused(first, second, message, tmp_path):
    before = write_raster(tmp_path / 'a.tif', coloured(LABELS), **first)
    after = write_raster(tmp_path / 'b.tif', coloured(LABELS[1:]), **second)
    with pytest.raises(UserError, match=f'a.tif and .*b.tif .*{message}'):
        Known('change').predict(before, after, out=tmp_path / 'out')


def test_two_folders_are_paired_by_name(tmp_path):
    for name, label in (('A/x.png', 0), ('A/y.png', 1), ('B/X.tif', 0), ('B/y.png', 2)):
        write_raster(tmp_path / name, coloured(np.full((9, 9), label)))
    dates = tmp_path / 'A', tmp_path / 'B'
    results = Known('change').predict(*dates, out=tmp_path / 'out')
    assert [read_labels(result.files[0]).mean() for result in results] == [0, 1]
    shutil.copy(tmp_path / 'B/y.png', tmp_path / 'B/z.png')
    with pytest.raises(UserError, match=r'z\.png has no image of the same name'):
        Known('change').predict(*dates, out=tmp_path / 'other')
    with pytest.raises(UserError, match='the earlier and the later date'):
        Known('change').predict(dates[0], out=tmp_path / 'other')


def test_a_scene_past_the_limit_is_refused_at_once(tmp_path):
    size = dict(width=300_000, height=10, count=3, dtype='uint8', sparse_ok=True)
    rasterio.open(tmp_path / 'a.tif', 'w', **size).close()
    with pytest.raises(UserError, match='more than 200,000 px'):
        Known('segment').predict(tmp_path / 'a.tif', out=tmp_path / 'out')


@pytest.mark.parametrize(
    'options',
    [dict(tile=8), dict(overlap=64), dict(bands=[0]), dict(bands=[1, 2]), dict(threshold=2)],
)
def test_a_bad_option_is_named(options, tmp_path):
    with pytest.raises(UserError, match=next(iter(options))):
        image = write_raster(tmp_path / 'a.png', coloured(LABELS))
        Known('segment').predict(image, out=tmp_path / 'out', **options)


@pytest.mark.parametrize(
    ('name', 'message', 'remedy'),
    [
        ('rgb1', None, {}),
        ('cogeo', None, {}),
        ('rotated', '--bands 1,1,1', dict(bands=[1, 1, 1])),
        ('rgbn_suba', '--bands', dict(bands=[1, 2, 3])),
        ('RGBA.uint16', '--scale', dict(scale=0.02)),
        ('pan1', '--bands 1,1,1', dict(bands=[1, 1, 1], scale=0.1)),
        ('ms1_uint16', '--bands', dict(bands=[3, 2, 1], scale=0.1)),
        ('all-nodata', '--bands', dict(bands=[3, 2, 1], scale=0.1)),
    ],
)
def test_real_geotiffs(name, message, remedy, real_data, tmp_path):
    image, model = real_data / f'formats/geotiff/{name}.tif', Known('segment', tile=256)
    if message:
        with pytest.raises(UserError, match=message):
            model.predict(image, out=tmp_path)
    (result,) = model.predict(image, out=tmp_path, **remedy)
    with rasterio.open(image) as source, rasterio.open(result.files[0]) as raster:
        assert (raster.crs, raster.transform) == (source.crs, source.transform)
        order = remedy.get('bands', [3, 2, 1] if name == 'RGBA.uint16' else [1, 2, 3])
        values = (source.read(order).astype(np.float32) * remedy.get('scale', 1)).round()
        expected = np.where(source.read_masks(order).any(0), values.clip(0, 255).argmax(0), 255)
        assert (raster.read(1) == expected).all()


def with_alpha(path, alpha):
    pixels = np.dstack([coloured(LABELS), alpha.astype(np.uint8)])
    return write_raster(path, pixels, photometric='rgb', alpha='yes')


@pytest.mark.parametrize('options', [{}, dict(bands=[1, 2, 3])])
def test_transparency_is_missing_data_whichever_bands_are_chosen(options, tmp_path):
    feathered = np.broadcast_to((np.arange(120) * 6 - 60).clip(0, 255), LABELS.shape)
    image = with_alpha(tmp_path / 'a.tif', feathered)
    for card in ({}, dict(chosen_bands=[1, 2, 3], source_bands=[4])):
        Known('segment', **card).predict(image, out=tmp_path / 'o', overwrite=True, **options)
        assert (read_labels(tmp_path / 'o/a.tif') == np.where(feathered, LABELS, 255)).all()


def test_alpha_and_near_infrared_are_not_mistaken_for_each_other(tmp_path):
    model = Known('segment', chosen_bands=[4, 1, 2], source_bands=[4])
    with pytest.raises(UserError, match='that is transparency'):
        model.predict(with_alpha(tmp_path / 'a.tif', LABELS * 0 + 255), out=tmp_path / 'o')
    infrared = with_alpha(tmp_path / 'b.tif', np.random.default_rng(0).integers(0, 39, (90, 120)))
    model.predict(infrared, out=tmp_path / 'o')
    assert model.batches[0][..., 0].max() == 38
    with pytest.raises(UserError, match='looks like data'):
        Known('segment').predict(infrared, out=tmp_path / 'p')
    Known('segment').predict(infrared, out=tmp_path / 'p', bands=[1, 2, 3])
    assert (read_labels(tmp_path / 'p/b.tif') == LABELS).all()


@pytest.mark.parametrize('mode', ['P', 'RGB'])
def test_a_transparent_colour_is_missing_data(mode, tmp_path):
    picture = Image.fromarray(LABELS.astype(np.uint8))
    picture.putpalette([255, 0, 0, 254, 255, 254, 255, 0, 255])
    clear = {'P': 2, 'RGB': (255, 0, 255)}[mode]
    picture.convert(mode).save(tmp_path / 'a.png', transparency=clear)
    Known('segment').predict(tmp_path / 'a.png', out=tmp_path / 'o')
    assert (read_labels(tmp_path / 'o/a.tif') == np.where(LABELS == 2, 255, LABELS)).all()


def test_the_range_of_a_narrow_corridor_is_checked(tmp_path):
    pixels = np.zeros((900, 1500, 3), np.float32)
    pixels[400:, :20] = 0.2
    with pytest.raises(UserError, match='--scale'):
        Known('segment', TWELVE_BITS).predict(
            write_raster(tmp_path / 'a.tif', pixels), out=tmp_path
        )


def test_one_scale_is_not_applied_to_two_types(tmp_path):
    before = write_raster(tmp_path / 'a.tif', coloured(LABELS))
    after = write_raster(tmp_path / 'b.tif', coloured(LABELS).astype(np.uint16) * 16)
    with pytest.raises(UserError, match='convert them to one type'):
        Known('change').predict(before, after, out=tmp_path / 'o', scale=1 / 16)


def test_dates_are_aligned_across_the_antimeridian(tmp_path):
    (x,), (y,) = warp.transform('EPSG:4326', 'EPSG:32660', [180], [50])
    first = dict(crs='EPSG:32660', transform=Affine(30, 0, x - 1800, 0, -30, y + 1500))
    second = dict(crs='EPSG:4326', transform=Affine(4e-4, 0, 179.94, 0, -4e-4, 50.06))
    before = write_raster(tmp_path / 'a.tif', np.full((100, 120, 3), 9, np.uint8), **first)
    after = write_raster(tmp_path / 'b.tif', np.full((300, 300, 3), 99, np.uint8), **second)
    Known('change').predict(before, after, out=tmp_path / 'o')
    assert (read_labels(tmp_path / 'o/a.tif') == 1).all()


def test_geojson_needs_a_place_on_earth(tmp_path):
    image = write_raster(tmp_path / 'a!b.tif', coloured(LABELS), **dict(UTM, crs='EPSG:4326'))
    with pytest.raises(UserError, match='--vector gpkg'):
        Known('detect').predict(image, out=tmp_path / 'o!')
    assert Known('detect').predict(image, out=tmp_path / 'o!', vector='gpkg')[0].files[0].exists()


def test_results_of_one_name_are_refused(tmp_path):
    for name in ('a.png', 'a.tif', 'a.png.tif'):
        write_raster(tmp_path / 'in' / name, coloured(LABELS))
    with pytest.raises(UserError, match='would have one name'):
        Known('segment').predict(tmp_path / 'in', out=tmp_path / 'o')
