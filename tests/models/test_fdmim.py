import numpy as np
import pytest
import torch
from mmengine.dataset import default_collate, pseudo_collate
from mmengine.registry import MODELS, TRANSFORMS
from mmpretrain.datasets import PackInputs
from PIL import Image

from mmringmo.errors import UserError
from mmringmo.manifest import IMAGENET_MEAN, IMAGENET_STD

ENCODER = dict(
    type='mmringmo.RingMoLite',
    embed_dims=8,
    depths=(1, 1, 1, 1),
    num_heads=(1, 1, 1, 1),
    out_indices=(3,),
)
RGB = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
NORMALISED = torch.tensor((RGB - IMAGENET_MEAN) / IMAGENET_STD).float().permute(2, 0, 1)


@pytest.fixture
def model():
    torch.manual_seed(0)
    return MODELS.build(dict(type='mmringmo.FDMIM', backbone=ENCODER))


def batch(in_pipeline, collate=default_collate, keys=('target',)):
    samples = [{'img': RGB[..., ::-1].copy(), 'sample_idx': i} for i in range(2)]
    if in_pipeline:
        samples = map(TRANSFORMS.build(dict(type='mmringmo.FDMIMMask')), samples)
    return collate([PackInputs(algorithm_keys=keys)(sample) for sample in samples])


@pytest.mark.parametrize('collate', [default_collate, pseudo_collate])
@pytest.mark.parametrize('in_pipeline', [False, True])
def test_images_are_normalised_once_and_the_loss_covers_zeroed_pixels(model, in_pipeline, collate):
    data = model.data_preprocessor(batch(in_pipeline, collate), True)
    torch.testing.assert_close(data['targets'], NORMALISED.expand(2, -1, -1, -1))
    masks = data['masks'].expand(-1, 3, -1, -1)
    assert masks.sum() == 2 * 3 * 3 * 615
    assert (data['inputs'][masks] == 0).all()
    assert not torch.equal(masks[0], masks[1])

    model.eval()
    expected = (model(data['inputs']) - data['targets'])[masks].abs().mean()
    torch.testing.assert_close(model(**data, mode='loss')['loss'], expected)


def test_a_missing_target_names_the_fix(model):
    with pytest.raises(UserError, match='algorithm_keys'):
        model.data_preprocessor(batch(True, keys=()), True)


def test_scoring_repeats_its_masks_and_never_sees_the_zeroed_pixels(model):
    first, second = (model.eval().test_step(batch(False)) for _ in range(2))
    assert [s.l1 for s in first] == [s.l1 for s in second]
    sample = first[0]
    assert sample.l1 > 0.5 * sample.l1_unrestored > 0  # noise cannot be restored


@pytest.mark.parametrize('suffix', ['png', 'tif'])
def test_red_reaches_the_encoder_in_channel_0(model, suffix, tmp_path):
    path = tmp_path / f'red.{suffix}'
    Image.new('RGB', (32, 32), (255, 0, 0)).save(path)
    sample = TRANSFORMS.build(dict(type='mmringmo.LoadRaster'))({'img_path': str(path)})
    data = model.data_preprocessor(default_collate([PackInputs()(sample)]), True)
    assert (data['targets'][0, :, 0, 0] > 0).tolist() == [True, False, False]


@pytest.mark.parametrize('value', [0, 200], ids=['nodata', 'constant'])
def test_a_flat_image_has_finite_gradients(model, value):
    images = torch.full((1, 3, 64, 64), value, dtype=torch.uint8)
    model(**model.data_preprocessor({'inputs': images}, True), mode='loss')['loss'].backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_one_band(model):
    transform = TRANSFORMS.build(dict(type='mmringmo.FDMIMMask', mean=[2000], std=[500]))
    sample = transform({'img': np.full((32, 32), 3000, np.uint16)})
    assert sample['target'].shape == (32, 32, 1)
    assert (sample['target'] == 2).all()
