"""Models whose right answer is known, and rasters to run them on."""

import numpy as np
import rasterio
import shapely
from rasterio import Affine, features

from mmringmo.deploy.card import Card
from mmringmo.evaluation.boxes import Detections
from mmringmo.manifest import Bands
from mmringmo.scenes.predictor import Predictor

UTM = dict(crs='EPSG:32633', transform=Affine(0.5, 0, 500_000, 0, -0.5, 4_650_000))
CLASSES = ['=red', 'gr"een, <b>', 'blü']
PALETTE = [[255, 0, 0], [0, 255, 0], [0, 0, 255]]


def write_raster(path, pixels, **profile):
    """(H, W, C) pixels."""
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, count = pixels.shape
    if path.suffix.lower() == '.tif':
        profile.setdefault('photometric', 'minisblack')
    size = dict(width=width, height=height, count=count, dtype=pixels.dtype)
    with rasterio.open(path, 'w', **size, **profile) as raster:
        raster.write(pixels.transpose(2, 0, 1))
    return path


def read_labels(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def coloured(labels):
    """The image whose brightest band is `labels`."""
    return (40 + 200 * np.eye(3)[labels]).astype(np.uint8)


def _blobs(pixels):
    shapes = features.shapes(pixels.argmax(2).astype(np.uint8), pixels.max(2) > 200)
    found = [(shapely.geometry.shape(shape).envelope, label) for shape, label in shapes]
    corners = np.array([box.exterior.coords[:4] for box, _ in found]).reshape(-1, 4, 2)
    return Detections(corners, np.full(len(found), 0.9), np.array([k for _, k in found], int))


def _difference(pixels):
    first, second = np.split(pixels.astype(np.float32), 2, axis=2)
    gap = np.abs(first - second).max(2)
    return np.stack([np.full_like(gap, 30), gap])


ANSWERS = {
    'segment': lambda pixels: pixels.transpose(2, 0, 1).astype(np.float32),
    'change': _difference,
    'detect': _blobs,
    'classify': lambda pixels: pixels.mean((0, 1)) / pixels.mean((0, 1)).sum(),
}


class Known:
    """Labels by the brightest band, finds bright blobs, or marks where the dates differ."""

    on_gpu = False

    def __init__(self, task, bands=None, **card):
        card = dict(tile=64, overlap=16 * (task != 'classify')) | card
        count = 2 if task == 'change' else 3
        self.card = Card(task, CLASSES[:count], PALETTE[:count], bands or Bands(), **card)
        self.batches = []

    def __call__(self, pixels, threshold=0):
        self.batches.append(pixels)
        return [ANSWERS[self.card.task](tile) for tile in pixels]

    def predict(self, *inputs, **options):
        return Predictor(self).predict(*inputs, **options)
