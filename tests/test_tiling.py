import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmringmo.errors import UserError
from mmringmo.tiling import tile_grid


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 90), st.integers(1, 90), st.integers(4, 40), st.floats(0, 0.8))
def test_cores_hold_each_pixel_once(width, height, size, share):
    cover = np.zeros((height, width), int)
    for tile in tile_grid(width, height, size, int(share * size)):
        pixels = cover[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width]
        assert pixels.shape == (tile.height, tile.width) == (min(size, height), min(size, width))
        pixels[tile.core] += 1
    assert (cover == 1).all()


@pytest.mark.parametrize(
    'length, size, overlap, starts',
    [
        (1024, 256, 0, [0, 256, 512, 768]),
        (1500, 1024, 200, [0, 476]),
        (2000, 896, 384, [0, 512, 1024, 1104]),
        (896, 896, 384, [0]),
        (5000, 0, 0, [0]),
    ],
)
def test_the_last_tile_moves_back_to_the_edge(length, size, overlap, starts):
    assert [tile.x for tile in tile_grid(length, 10, size, overlap)] == starts


def test_a_scene_with_one_short_side_loses_nothing():
    assert [tile[:4] for tile in tile_grid(500, 896, 896, 384)] == [(0, 0, 500, 896)]


@pytest.mark.parametrize('overlap', [-1, 64])
def test_an_impossible_overlap_is_refused(overlap):
    with pytest.raises(UserError, match='overlap'):
        tile_grid(100, 100, 64, overlap)
