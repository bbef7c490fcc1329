import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mmringmo.errors import UserError
from mmringmo.ops.corruption import Corruption


def filtered_by_numpy(patch, radius):
    """(C, size, size) -> the filtered patch, and whether it is high-frequency."""
    size = patch.shape[-1]
    cycles = np.fft.fftfreq(size, 1 / size)
    passes = np.hypot(*np.meshgrid(cycles, cycles)) <= radius + 1e-9
    grey = np.fft.fft2(patch.mean(0) - patch.mean())
    low, high = np.abs(np.fft.ifft2(grey * passes)), np.abs(np.fft.ifft2(grey * ~passes))
    is_high = (high > low).mean() > 0.5
    return np.fft.ifft2(np.fft.fft2(patch) * (passes != is_high)).real, is_high


def mixed_images(n, bands, height, width, seed):
    """Smooth waves, with strong noise in the left half."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((height, width))
    waves = np.sin(2 * np.pi * (y + x) / 32) + rng.normal(size=(n, bands, 1, 1))
    noise = rng.normal(size=(n, bands, height, width)) * np.where(x < width / 2, 9, 0.02)
    return torch.tensor(waves + noise, dtype=torch.float32)


def test_the_default_follows_the_five_steps():
    images = mixed_images(2, 3, 224, 224, seed=0)
    corrupted, mask = Corruption()(images, torch.Generator().manual_seed(0))
    kinds = []
    for image, result, zeroed in zip(images.numpy(), corrupted.numpy(), mask.numpy(), strict=True):
        for row, column in np.ndindex(7, 7):
            at = np.s_[:, 32 * row : 32 * row + 32, 32 * column : 32 * column + 32]
            expected = image[at]
            if zeroed[at].any():
                assert zeroed[at].sum() == 615  # 60% of 1024, rounded up
                expected, is_high = filtered_by_numpy(image[at].astype(float), 2)
                kinds.append(is_high)
            np.testing.assert_allclose(result[at], expected * ~zeroed[at], atol=1e-4)
    assert len(kinds) == 2 * 25
    assert 10 < sum(kinds) < 40
    assert not torch.equal(mask[0], mask[1])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(*(st.integers(1, 5) for _ in range(3)), st.sampled_from([4, 7, 16]), st.floats(0.05, 1))
def test_ablations_only_zero_pixels(bands, rows, columns, size, pixel_ratio):
    images = mixed_images(2, bands, rows * size, columns * size, seed=1)
    images = images.to(memory_format=torch.channels_last)
    before = images.clone()
    corrupted, mask = Corruption(size, frequency_filter=False, pixel_ratio=pixel_ratio)(images)
    assert torch.equal(images, before)
    assert torch.equal(corrupted, images * ~mask)
    per_patch = mask.view(2, rows, size, columns, size).sum((2, 4)).flatten(1)
    assert ((per_patch > 0).sum(1) == (rows * columns + 1) // 2).all()
    assert (per_patch[per_patch > 0] - pixel_ratio * size**2).abs().max() < 1


@pytest.mark.parametrize('value', [0.0, -2.1179, 1 / 3])
def test_a_flat_image_keeps_its_value(value):
    corrupted, mask = Corruption()(torch.full((1, 3, 64, 64), value))
    torch.testing.assert_close(corrupted, (value * ~mask).float().expand(1, 3, 64, 64))


def test_it_runs_in_fp32_under_autocast():
    images = mixed_images(1, 3, 64, 64, seed=2).bfloat16()
    expected, _ = Corruption()(images.float(), torch.Generator().manual_seed(0))
    with torch.autocast('cpu', torch.bfloat16):
        corrupted, _ = Corruption()(images, torch.Generator().manual_seed(0))
    torch.testing.assert_close(corrupted, expected)


def test_bad_arguments_are_named():
    with pytest.raises(UserError, match='patch_size=32'):
        Corruption()(torch.zeros(1, 3, 100, 64))
    with pytest.raises(UserError, match='pixel_ratio=0'):
        Corruption(pixel_ratio=0)
