import pytest
import torch
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from mmringmo.errors import UserError
from mmringmo.manifest import IGNORE
from mmringmo.models.mask_preprocessor import MaskPreprocessor


def batch(*images):
    masks = (PixelData(data=torch.zeros(1, *image.shape[1:], dtype=torch.long)) for image in images)
    return dict(inputs=list(images), data_samples=[SegDataSample(gt_sem_seg=m) for m in masks])


def test_each_date_is_scaled_per_band_and_padding_is_ignored():
    mean, std = torch.tensor([1.0, 2, 3, 4]), torch.tensor([5.0, 6, 7, 8])
    image = torch.rand(8, 20, 40)
    out = MaskPreprocessor(mean.tolist(), std.tolist(), dates=2)(batch(image), training=True)
    expected = (image.view(2, 4, 20, 40) - mean[:, None, None]) / std[:, None, None]
    torch.testing.assert_close(out['inputs'][0, :, :20, :40], expected.flatten(0, 1))
    mask = out['data_samples'][0].gt_sem_seg.data
    assert mask.shape == (1, 32, 64)
    assert (mask != IGNORE).sum() == 20 * 40


def test_jitter_is_bounded_differs_by_date_and_is_off_in_testing():
    torch.manual_seed(0)
    prepare = MaskPreprocessor([0], [1], dates=2, jitter=0.2)
    images = torch.ones(200, 2, 32, 32)
    assert torch.equal(prepare(batch(*images))['inputs'], images)
    moved = prepare(batch(*images), training=True)['inputs'][:, :, 0, 0] - 1
    assert 0.3 < moved.abs().max() <= 0.5
    assert abs(moved.T.corrcoef()[0, 1]) < 0.3


def test_mismatches_are_named():
    with pytest.raises(UserError, match=r'2 date.* 3 band.* has 3'):
        MaskPreprocessor([0] * 3, [1] * 3, dates=2)(batch(torch.ones(3, 8, 8)))
    with pytest.raises(UserError, match='positive'):
        MaskPreprocessor([0], [0])
