"""FD-MIM's corruption, on batches of normalised images on any device."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from mmringmo.errors import UserError

FLAT = 1e-5  # differences below this are rounding noise, so a flat patch is low-frequency


@dataclass(frozen=True)
class Corruption:
    """Choose patches, keep each one's dominant frequency band, and zero some of its pixels.

    `frequency_filter=False` is RingMo's PIMask; with `pixel_ratio=1` too, plain block masking.

    Args:
        patch_size: The side of a patch, in pixels.
        patch_ratio: The share of the patches to choose, rounded up.
        radius: The highest low frequency, in cycles per patch.
        pixel_ratio: The share of each chosen patch's pixels to zero.
    """

    patch_size: int = 32
    patch_ratio: float = 0.5
    frequency_filter: bool = True
    radius: float = 2.0
    pixel_ratio: float = 0.6

    def __post_init__(self) -> None:
        in_range = 0 < self.patch_ratio <= 1 and 0 < self.pixel_ratio <= 1
        if not in_range or self.patch_size < 1 or self.radius < 0:
            raise UserError(f'{self} needs ratios in (0, 1], patch_size >= 1 and radius >= 0')

    def __call__(
        self, images: Tensor, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """(N, C, H, W) -> the corrupted images in fp32, and the (N, 1, H, W) zeroed pixels."""
        n, _, height, width = images.shape
        size = self.patch_size
        if height % size or width % size:
            raise UserError(f'{width} x {height} px is no multiple of patch_size={size}')
        rows, columns = height // size, width // size

        def draw(shape: tuple[int, ...], share: float) -> Tensor:
            """Indices of a random `share` of the last axis."""
            noise = torch.rand(shape, generator=generator, device=images.device)
            return noise.topk(math.ceil(round(share * shape[-1], 6)), sorted=False).indices

        def grid(x: Tensor) -> Tensor:
            """A (N, rows, columns, C, size, size) view."""
            return x.view(n, -1, rows, size, columns, size).permute(0, 2, 4, 1, 3, 5)

        patch = draw((n, rows * columns), self.patch_ratio)
        image = torch.arange(n, device=images.device)[:, None]
        chosen = (image, patch // columns, patch % columns)

        corrupted = images.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        patches = grid(corrupted)[chosen]
        if self.frequency_filter:
            patches = self.keep_dominant_band(patches)

        pixels = draw((*patch.shape, size * size), self.pixel_ratio)
        zeroed = pixels.new_zeros((*patch.shape, size * size), dtype=torch.bool)
        zeroed = zeroed.scatter_(-1, pixels, True).view(*patch.shape, 1, size, size)
        mask = images.new_zeros((n, 1, height, width), dtype=torch.bool)
        grid(mask)[chosen] = zeroed
        grid(corrupted)[chosen] = patches.masked_fill(zeroed, 0)
        return corrupted, mask

    def keep_dominant_band(self, patches: Tensor) -> Tensor:
        """High-pass the high-frequency patches of (..., C, size, size), and low-pass the rest."""
        size = self.patch_size
        cycles = torch.arange(size, device=patches.device)
        cycles = torch.minimum(cycles, size - cycles)
        passes = cycles[:, None] ** 2 + cycles[: size // 2 + 1] ** 2 <= self.radius**2

        mean = patches.mean((-2, -1), keepdim=True)
        low = torch.fft.irfft2(torch.fft.rfft2(patches - mean) * passes, s=(size, size))
        high = patches - mean - low
        votes = high.mean(-3, keepdim=True).abs() > low.mean(-3, keepdim=True).abs() + FLAT
        is_high = 2 * votes.sum((-2, -1), keepdim=True) > size * size
        return torch.where(is_high, high, low + mean)
