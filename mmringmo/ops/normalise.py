"""From a pipeline's raw pixels to the encoder's input."""

from torch import Tensor

from mmringmo.errors import UserError


def normalise(pixels: Tensor, mean: Tensor, std: Tensor, bgr_to_rgb: bool) -> Tensor:
    """(N, C, H, W) -> fp32. `mean` and `std` are (C,), in the order of the result's bands."""
    if not pixels.shape[1] == len(mean) == len(std):
        raise UserError(f'the image has {pixels.shape[1]} bands, but there are {len(mean)} means')
    if bgr_to_rgb and pixels.shape[1] == 3:
        pixels = pixels.flip(1)
    return (pixels.float() - mean[:, None, None]) / std[:, None, None]
