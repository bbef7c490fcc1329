import numpy as np
import pytest

from mmringmo.datasets.random_view import RandomView
from mmringmo.errors import UserError
from mmringmo.manifest import IGNORE


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)


def view(transform, image, mask):
    results = transform({'img': image, 'gt_seg_map': mask})
    assert results['img'].shape == (*results['img_shape'], image.shape[2])
    assert results['img'].dtype == image.dtype
    return results['img'], results['gt_seg_map']


@pytest.mark.parametrize('bands', [1, 6, 26])
@pytest.mark.parametrize('axis', [0, 1])
def test_all_bands_and_the_mask_move_together(bands, axis):
    offsets = []
    for _ in range(100):
        # Each pixel holds its own coordinate, so the mask must be the image rounded.
        mask = np.indices(np.random.randint(1, 120, 2), np.uint8)[axis]
        image = np.repeat(mask[..., None], bands, 2).astype(np.float32)
        image, mask = view(RandomView(48, zoom=(0.5, 2.0)), image, mask)
        assert max(mask.shape) <= 48
        assert np.abs(image - mask[..., None]).max() < 0.51
        offsets.append((image[..., 0] - mask).mean())
    assert abs(np.mean(offsets)) < 0.05


def test_it_gives_all_eight_symmetries():
    mask = np.arange(9, dtype=np.uint8).reshape(3, 3)
    seen = {view(RandomView(3), mask[..., None], mask)[1].tobytes() for _ in range(100)}
    assert seen == {np.rot90(side, k).tobytes() for side in (mask, mask.T) for k in range(4)}


def test_zoom_is_relative_to_the_images_own_resolution():
    mask = np.indices((200, 200), np.uint8)[0]
    _, seen = view(RandomView(40, zoom=(2, 2)), mask[..., None], mask)
    assert seen.shape == (40, 40)
    assert len(np.unique(seen)) == 20


def test_it_prefers_views_with_several_classes():
    mask = np.zeros((32, 160), np.uint8)
    mask[:, :40], mask[:, 120:] = 1, IGNORE

    def mixed(ratio):
        masks = (
            view(RandomView(32, cat_max_ratio=ratio), mask[..., None], mask) for _ in range(100)
        )
        return sum({0, 1} <= set(np.unique(seen)) for _, seen in masks)

    assert mixed(1.0) < 40 < 75 < mixed(0.95)


@pytest.mark.parametrize('arguments', [(0,), ((8, 8),), (8, (2, 1)), (8, (0, 1))])
def test_bad_arguments_are_named(arguments):
    with pytest.raises(UserError, match='size='):
        RandomView(*arguments)
