"""What `predict` writes, and where it lies on the map."""

import csv
import json

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio import Affine, warp
from rasterio.transform import xy

from tests.support.scenes import CLASSES, PALETTE, UTM, Known, coloured, read_labels, write_raster

PLACES = {
    'projected': UTM,
    'geographic': dict(crs='EPSG:4326', transform=Affine(1e-5, 0, -70.5, 0, -1e-5, -33.4)),
    'rotated': dict(crs='EPSG:32633', transform=UTM['transform'] * Affine.rotation(30)),
    'south up': dict(crs='EPSG:3857', transform=Affine(2, 0, 1e6, 0, 2, 6e6)),
    'no system': dict(transform=Affine(17.3, 5, 100, 10, -8.7, 200)),
    'pixels': {},
}


def vectors(path):
    meta, _, shapes, fields = pyogrio.raw.read(path)
    return shapely.from_wkb(shapes), dict(zip(meta['fields'], fields, strict=True)), meta['crs']


def one_green_pixel(path, place):
    pixels = np.full((150, 200, 3), (90, 10, 10), np.uint8)
    pixels[101, 57] = 0, 255, 0
    return write_raster(path, pixels, **place)


@pytest.mark.parametrize('name', PLACES)
def test_a_known_pixel_lands_on_its_map_coordinate(name, tmp_path):
    place = PLACES[name]
    image = one_green_pixel(tmp_path / 'a.tif', place)
    centre = xy(place.get('transform', Affine.identity()), 101, 57)
    Known('segment').predict(image, out=tmp_path / 'map', polygons=True, vector='gpkg')
    Known('detect').predict(image, out=tmp_path / 'boxes', vector='gpkg')
    with rasterio.open(tmp_path / 'map/a.tif') as raster:
        assert raster.crs == place.get('crs')
        assert np.argwhere(raster.read(1) == 1).tolist() == [list(raster.index(*centre))]
    for folder in ('map', 'boxes'):
        shapes, fields, crs = vectors(tmp_path / folder / 'a.gpkg')
        (green,) = shapes[fields['class'] == CLASSES[1]]
        assert green.centroid.coords[0] == pytest.approx(centre, rel=0, abs=1e-7)
        assert crs == place.get('crs')

    Known('detect').predict(image, out=tmp_path / 'json')
    content = json.loads((tmp_path / 'json/a.geojson').read_text(encoding='utf-8'))
    (feature,) = content['features']
    box = shapely.geometry.shape(feature['geometry'])
    assert feature['properties'] == {'class': CLASSES[1], 'label': 1, 'score': 0.9}
    if 'crs' in place:  # RFC 7946: longitude and latitude, anticlockwise, and no other system
        centre = np.ravel(warp.transform(place['crs'], 'EPSG:4326', *np.c_[list(centre)]))
        assert box.exterior.is_ccw and 'crs' not in content
    assert box.centroid.coords[0] == pytest.approx(centre, rel=0, abs=2e-7)


def test_a_world_file_places_a_png(tmp_path):
    image = one_green_pixel(tmp_path / 'a.png', {})
    (tmp_path / 'a.pgw').write_text('2\r\n0\r\n0\r\n-2\r\n1001\r\n4999\r\n')
    Known('detect').predict(image, out=tmp_path / 'out')
    assert vectors(tmp_path / 'out/a.geojson')[0][0].bounds == (1114, 4796, 1116, 4798)


def test_a_map_is_a_cog_with_colours_names_and_nodata(tmp_path):
    labels = np.random.default_rng(0).integers(0, 3, (35, 55)).repeat(20, 0).repeat(20, 1)
    pixels, model = coloured(labels), Known('segment', tile=128)
    pixels[:, :500] = 0
    model.predict(write_raster(tmp_path / 'a.tif', pixels, nodata=0, **UTM), out=tmp_path / 'out')
    labels[:, :500] = 255
    with rasterio.open(tmp_path / 'out/a.tif') as raster:
        assert raster.tags(ns='IMAGE_STRUCTURE')['LAYOUT'] == 'COG' and raster.overviews(1)
        assert raster.nodata == 255 and (raster.read(1) == labels).all()
        assert [list(raster.colormap(1)[k][:3]) for k in range(3)] == PALETTE
        assert [raster.tags(1)[f'CLASS_{k}'] for k in range(3)] == CLASSES
    assert all(tile.any() for batch in model.batches for tile in batch)
    picture = np.array(Image.open(tmp_path / 'out/a.png'))[:350]
    assert not picture[:, :250].any()
    assert (picture[:, 250:].argmax(2) == labels[::2, 500::2]).all()
    assert sorted(path.name for path in (tmp_path / 'out').glob('[!.]*')) == ['a.png', 'a.tif']


def test_polygons_cover_the_change_alone(tmp_path):
    before = np.full((100, 150, 3), 50, np.uint8)
    after = before.copy()
    after[30:90, 40:120] = 200
    after[50:60, 60:70] = 50
    dates = [write_raster(tmp_path / f'{i}.png', date) for i, date in enumerate((before, after))]
    Known('change').predict(*dates, out=tmp_path / 'out', polygons=True)
    (shape,), *_ = vectors(tmp_path / 'out/0.geojson')
    assert shape.equals(shapely.box(40, 30, 120, 90) - shapely.box(60, 50, 70, 60))


@pytest.mark.parametrize('seed', range(4))
def test_objects_on_tile_borders_are_found_once(seed, tmp_path):
    rng, pixels, expected = np.random.default_rng(seed), np.zeros((300, 400, 3), np.uint8), []
    for x, y in np.mgrid[0:400:100, 0:300:100].reshape(2, -1).T + rng.integers(1, 20, (12, 2)):
        width, height = rng.integers(5, 78, 2)  # up to more than a tile
        pixels[y : y + height, x : x + width, rng.integers(3)] = 255
        expected.append((x, y, x + width, y + height))
    Known('detect').predict(write_raster(tmp_path / 'a.png', pixels), out=tmp_path / 'out')
    shapes, *_ = vectors(tmp_path / 'out/a.geojson')
    assert sorted(shape.bounds for shape in shapes) == sorted(expected)


@pytest.mark.parametrize('vector', ['geojson', 'gpkg'])
def test_an_empty_scene_gives_an_empty_layer(vector, tmp_path):
    image = write_raster(tmp_path / 'a.tif', np.full((99, 99, 3), 255, np.uint8), nodata=255, **UTM)
    (result,) = Known('detect').predict(image, out=tmp_path / 'out', vector=vector)
    assert not len(vectors(result.files[0])[0]) and 'missing' in result.summary


def test_images_get_a_class_and_a_scene_a_grid(tmp_path):
    cells = np.array([[0, 1, 2, 2], [2, 0, 1, 1]])
    scene = coloured(cells.repeat(64, 0).repeat(64, 1))[:, :-20]
    scene[:64, :40] = 0
    write_raster(tmp_path / 'in/scene.tif', scene, nodata=0, **UTM)
    for label in range(3):
        write_raster(tmp_path / f'in/chips/{label}.png', coloured(np.full((90, 70), label)))
    model = Known('classify')
    model.predict(tmp_path / 'in', out=tmp_path / 'out')
    with (tmp_path / 'out/classes.csv').open(encoding='utf-8', newline='') as file:
        rows = list(csv.DictReader(file))
    assert [row['class'] for row in rows[-3:]] == ["'=red", *CLASSES[1:]]
    assert [row['label'] for row in rows[:8]] == ['', *map(str, cells.ravel()[1:])]
    assert (rows[1]['map_x'], rows[1]['map_y']) == ('500048.0', '4649984.0')
    with rasterio.open(tmp_path / 'out/scene.tif') as raster:
        assert raster.read(1).tolist() == [[255, 1, 2, 2], [2, 0, 1, 1]]
        assert raster.xy(0, 1) == (500_048, 4_649_984)
    assert len(model.batches[-1]) == 3 and (tmp_path / 'out/chips/2.png').is_file()


def test_a_grid_holds_more_than_255_classes(tmp_path):
    class Many(Known):
        def __call__(self, pixels, threshold=0):
            return [np.arange(300.0)] * len(pixels)

    model = Many('classify')
    model.card.classes, model.card.palette = list(map(str, range(300))), [[1, 2, 3]] * 300
    model.predict(
        write_raster(tmp_path / 'a.png', coloured(np.ones((64, 128), int))), out=tmp_path / 'o'
    )
    assert read_labels(tmp_path / 'o/a.tif').tolist() == [[299, 299]]
