import numpy as np
import pytest

from mmringmo.reports.draw import default_palette, draw_boxes, overlay_mask, to_display

BLACK = np.zeros((60, 60, 3), np.uint8)


def test_every_class_has_its_own_colour():
    assert len({tuple(colour) for colour in default_palette(254)}) == 254


@pytest.mark.parametrize('count', [1, 2, 5])
def test_deep_bands_are_stretched(count):
    ramp = np.linspace(1000, 4000, 101).reshape(1, -1, 1).repeat(count, axis=2)
    ramp = np.concatenate([ramp, ramp * np.nan])
    shown = to_display(ramp)
    assert shown[0, [0, 26, 100]].tolist() == [[0] * 3, [64] * 3, [255] * 3]
    assert not shown[1].any()


def test_photos_and_flat_images_are_shown_as_they_are():
    assert (to_display(BLACK + 7) == 7).all()
    assert not to_display(np.full((4, 4), 900, np.uint16)).any()


def test_an_overlay_leaves_ignored_pixels_clear():
    shown = overlay_mask(BLACK[:1, :3] + 100, np.array([[0, 1, 255]]), [None, (200, 0, 100)])
    assert shown.tolist() == [[[100, 100, 100], [150, 50, 100], [100, 100, 100]]]


def test_boxes_and_polygons_are_outlined_and_named():
    box = draw_boxes(BLACK, [[10, 20, 40, 50]], [(255, 0, 0)], width=1)
    polygon = [[10, 20, 40, 20, 40, 50, 10, 50]]
    assert (draw_boxes(BLACK, polygon, [(255, 0, 0)], width=1) == box).all()
    assert box.any(axis=2).sum() == 4 * 30
    assert draw_boxes(BLACK, polygon, [(255, 0, 0)], ['two\nlines'])[:18].any()
    assert not BLACK.any()
