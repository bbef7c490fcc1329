import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import affinity

from mmringmo.prepare.boxes import Boxes, sound_boxes, tile_boxes
from mmringmo.prepare.scenes import Objects
from mmringmo.tiling import tile_grid


def shape(box):
    return shapely.box(*box) if len(box) == 4 else shapely.Polygon(np.reshape(box, (4, 2)))


def sound(boxes, width=100, height=100):
    names = [str(number) for number in range(len(boxes))]
    objects = Objects(np.array(boxes, float), names, [False] * len(boxes))
    return sound_boxes(objects, names, width, height)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 2**31), st.booleans(), st.integers(0, 40))
def test_tiles_agree_with_one_by_one_clipping(seed, rotated, overlap):
    random, boxes = np.random.RandomState(seed), []
    for _ in range(12):
        centre, half = random.uniform(0, (200, 150)), np.exp(random.uniform(0.5, 4.5, 2))
        box = shapely.box(*centre - half, *centre + half)
        turned = affinity.rotate(box, random.uniform(0, 180)).exterior.coords[:4]
        boxes.append(np.ravel(turned) if rotated else box.bounds)
    scene, _ = sound(boxes, 200, 150)
    tiles = tile_grid(200, 150, 64, overlap)
    per_tile, too_large = tile_boxes(scene, tiles)

    frames = [shapely.box(t.x, t.y, t.x + t.width, t.y + t.height) for t in tiles]
    never_whole = 0
    for label, box in enumerate(scene.boxes):
        parts = [shape(box) & frame for frame in frames]
        shares = shapely.area(parts) / (shape(box) & shapely.box(0, 0, 200, 150)).area
        trained = []
        for number, (tile, seen) in enumerate(zip(tiles, per_tile, strict=True)):
            found = np.flatnonzero(seen.labels == label)
            assert len(found) == (parts[number].area >= 1)
            for index in found:
                placed = affinity.translate(shape(seen.boxes[index]), tile.x, tile.y)
                assert placed.buffer(1e-6).contains(parts[number])
                assert placed.area <= shape(box).area + 1e-6
                trained += [] if seen.ignore[index] else [number]
        if shares.max() >= 0.7:
            assert trained == np.flatnonzero(shares >= 0.7).tolist()
        else:
            assert shares[trained] == pytest.approx([shares.max()])
            never_whole += 1
    assert too_large == never_whole


def test_a_difficult_object_stays_ignored():
    scene = Boxes(np.array([[5.0, 5, 20, 20]]), np.array([0]), np.array([True]))
    (first, second), _ = tile_boxes(scene, tile_grid(128, 64, 64))
    assert first.record() == {'boxes': [[5, 5, 20, 20]], 'labels': [0], 'ignore': [True]}
    assert second.record() == {'boxes': [], 'labels': [], 'ignore': []}


def test_horizontal_boxes_are_clipped_or_dropped():
    kept, found = sound(
        [[0, 0, 9.5, 9], [5, 5, 5, 9], [9, 9, 2, 2], [90, 9, 105, 20], [101, 0, 120, 9]]
    )
    assert kept.boxes.tolist() == [[0, 0, 9.5, 9], [90, 9, 100, 20]]
    assert list(found.values()) == [2, 1, 1]


def test_crossed_corners_are_put_in_order():
    kept, _ = sound([[0, 0, 10, 10, 10, 0, 0, 10], [0, 7, 0, 7, 0, 14, 0, 14]])
    assert [shape(box).area for box in kept.boxes] == [100]
