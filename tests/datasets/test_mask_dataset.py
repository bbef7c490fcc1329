import numpy as np
import pytest

from mmringmo.errors import UserError
from mmringmo.manifest import IGNORE, index_path, read_index, write_index
from tests.support.masks import build_dataset, small_config, write_noise, write_prepared

IMAGE = np.zeros((2, 2, 3), np.uint8)


def first_sample(head, root, role='test'):
    return build_dataset(small_config(head, root), role)[0]


def test_mask_values_are_not_shifted(tmp_path):
    mask = np.uint8([[0, 1], [IGNORE, 0]])
    sample = first_sample('deeplab', write_prepared(tmp_path, 'segment', [(IMAGE, mask)]))
    np.testing.assert_array_equal(sample['data_samples'].gt_sem_seg.data[0], mask)


@pytest.mark.parametrize('role', ['train', 'test'])
@pytest.mark.parametrize(
    ('mask', 'message'),
    [
        (np.uint8([[0, 1], [2, 0]]), 'value 2'),
        (np.uint8([[0, 254], [IGNORE, 0]]), 'value 254'),
        (np.zeros((2, 3), np.uint8), r'\(2, 3, 1\)'),
        (np.zeros((2, 2, 3), np.uint8), r'\(2, 2, 3\)'),
        (np.zeros((2, 2), np.uint16), 'uint16'),
    ],
)
def test_a_bad_mask_is_named(tmp_path, role, mask, message):
    with pytest.raises(UserError, match=rf'mask0\.png .*{message}'):
        first_sample('deeplab', write_prepared(tmp_path, 'segment', [(IMAGE, mask)]), role)


def test_dates_of_different_sizes_are_named(tmp_path):
    write_prepared(tmp_path, 'change', [(IMAGE, IMAGE[:1], IMAGE[..., 0])])
    with pytest.raises(UserError, match=r'image2_0\.tif.*image_0\.tif'):
        first_sample('light', tmp_path)


def test_an_unlabelled_split_is_refused(tmp_path):
    index = index_path(write_noise(tmp_path, 'segment', [(2, 2)]), 'test')
    write_index(index, [{'image': record['image']} for record in read_index(index)])
    with pytest.raises(UserError, match='has no mask'):
        first_sample('deeplab', tmp_path)
