import subprocess
import sys

import numpy as np
import pytest
import shapely

from mmringmo.evaluation.boxes import Detections, corners_of
from mmringmo.evaluation.merge import merge_tiles
from mmringmo.tiling import tile_grid
from tests.support.detections import iou, random_objects, seen_in

TWO_TILES = [(0, 0, 100, 100), (60, 0, 100, 100)]


def detections(*rows):
    """From rows of x1, y1, x2, y2, score, label."""
    table = np.array(rows, float).reshape(-1, 6)
    return Detections(corners_of(table[:, :4]), table[:, 4], table[:, 5].astype(int))


def merged(*tiles):
    found = merge_tiles([detections(*rows) for rows in tiles], TWO_TILES, rotated=False)
    return np.c_[found.corners[:, 0], found.corners[:, 2], found.scores, found.labels].tolist()


@pytest.mark.parametrize('rotated', [False, True])
@pytest.mark.parametrize('clip', [False, True], ids=['whole boxes', 'fragments'])
@pytest.mark.parametrize('seed', range(10))
def test_every_object_is_found_once_and_whole(rotated, clip, seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(80, 330, 2)
    objects = random_objects(rng, width, height, rotated)
    labels = rng.integers(0, 2, len(objects))
    windows = [tile[:4] for tile in tile_grid(width, height, 100, 20)]
    tiles = [seen_in(window, objects, labels, rotated, clip) for window in windows]
    tiles = [tile._replace(scores=rng.random(len(tile.scores))) for tile in tiles]

    found = merge_tiles(tiles, windows, rotated)
    boxes = shapely.polygons(found.corners)
    assert len(boxes) == len(objects)
    for box, label in zip(objects, labels, strict=True):
        assert max(iou(box, other) for other in boxes[found.labels == label]) > 0.6
    assert (np.diff(found.scores) <= 0).all()


def test_a_fragment_loses_to_the_whole_whatever_its_score_and_class():
    fragments = [(90, 10, 100, 20, 0.9, 0), (90, 50, 98, 60, 0.9, 1)]
    wholes = [(30, 10, 60, 20, 0.6, 0), (30, 50, 60, 60, 0.5, 0)]
    assert merged(fragments, wholes) == [[90, 10, 120, 20, 0.6, 0], [90, 50, 120, 60, 0.5, 0]]


def test_an_object_that_no_tile_holds_is_joined():
    left, right = (10, 40, 99, 60, 0.7, 0), (1, 41, 90, 60, 0.8, 0)
    assert merged([left], [right]) == [[10, 40, 150, 60, 0.8, 0]]


def test_of_two_whole_boxes_the_better_is_kept():
    left, right = (70, 40, 85, 50, 0.7, 0), (11, 41, 26, 51, 0.8, 0)
    assert merged([left], [right]) == [[71, 41, 86, 51, 0.8, 0]]


def test_neighbours_and_other_classes_stay_apart():
    left = [(70, 40, 85, 50, 0.9, 0), (70, 43, 85, 53, 0.8, 0), (70, 40, 85, 50, 0.7, 1)]
    right = [(x1 - 60, y1, x2 - 60, *rest) for x1, y1, x2, *rest in left]
    assert merged(left, right) == [list(row) for row in left]


def test_the_scenes_edge_cuts_nothing_and_empty_tiles_are_fine():
    assert merged([(70, 0, 85, 10, 0.5, 0)], []) == [[70, 0, 85, 10, 0.5, 0]]
    assert merged([], []) == []


def test_needs_no_torch():
    script = "import sys, mmringmo.evaluation.merge; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, '-c', script], check=True)
