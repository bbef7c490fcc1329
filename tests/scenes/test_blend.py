import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mmringmo.scenes.blend import Blender, strongest
from mmringmo.tiling import tile_grid

SIZES = dict(width=st.integers(1, 70), height=st.integers(1, 70), size=st.integers(2, 32))
quick = settings(max_examples=150, derandomize=True, deadline=None)


def blended(width, height, size, overlap, logits_of):
    blender = Blender(width, height, overlap)
    labels, writes = np.zeros((2, height, width), int)
    for tile in tile_grid(width, height, size, overlap):
        final, part = blender.add(tile, logits_of(tile))
        labels[tile.y :, tile.x :][final] = part
        writes[tile.y :, tile.x :][final] += 1
    assert (writes == 1).all() and not blender.from_above
    return labels


@pytest.mark.parametrize('convert', [np.array, torch.tensor])
@quick
@given(**SIZES, share=st.floats(0, 0.99))
def test_a_per_pixel_model_gives_the_same_tiled_and_whole(convert, width, height, size, share):
    whole = np.random.default_rng(0).normal(size=(4, height, width)).astype(np.float32)

    def logits_of(tile):
        return convert(whole[:, tile.y : tile.y + tile.height, tile.x : tile.x + tile.width])

    assert (blended(width, height, size, int(share * size), logits_of) == whole.argmax(0)).all()


@quick
@given(**SIZES, share=st.floats(0, 0.99))
def test_it_equals_a_weighted_sum_over_the_whole_scene(width, height, size, share):
    overlap, rng = int(share * size), np.random.default_rng(0)
    sums, half = np.zeros((3, height, width)), overlap // 2

    def weights(start, extent, core, length):
        centres, band = np.arange(extent) + 0.5, max(2 * half, 1e-9)
        rise = (0.5 + (centres - core.start) / band).clip(0, 1) if start else np.ones(extent)
        fall = (0.5 + (core.stop - centres) / band).clip(0, 1) if start + extent < length else 1
        return rise * fall

    def logits_of(tile):
        logits = rng.normal(size=(3, tile.height, tile.width)).astype(np.float32)
        down = weights(tile.y, tile.height, tile.core[0], height)
        across = weights(tile.x, tile.width, tile.core[1], width)
        place = np.s_[:, tile.y : tile.y + tile.height, tile.x : tile.x + tile.width]
        sums[place] += logits * down[:, None] * across
        return logits

    assert (blended(width, height, size, overlap, logits_of) == sums.argmax(0)).all()


def test_ties_go_to_the_first_class_as_in_numpy():
    logits = np.random.default_rng(0).integers(0, 3, (200, 9, 9)).astype(np.float32)
    assert (strongest(logits) == logits.argmax(0)).all()
