import pytest
import torch
from torchvision.ops import deform_conv2d

from mmringmo.ops.deform_conv import deform_conv


@pytest.mark.parametrize(
    ('batch', 'height', 'width', 'size'), [(2, 7, 5, 3), (33, 3, 4, 3), (1, 1, 1, 3), (2, 6, 6, 5)]
)
def test_output_and_gradients_equal_torchvisions(batch, height, width, size):
    torch.manual_seed(0)
    x, weight = torch.randn(batch, 4, height, width), torch.randn(6, 4, size, size)
    offset = 2 * torch.randn(batch, 2 * size**2, height, width)  # often beyond the map
    inputs = [tensor.requires_grad_() for tensor in (x, offset, weight)]
    ours, expected = deform_conv(*inputs), deform_conv2d(*inputs, padding=size // 2)
    upstream = torch.randn_like(ours)
    results = [(out, *torch.autograd.grad(out, inputs, upstream)) for out in (ours, expected)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_bf16_does_not_round_the_sampling_positions():
    torch.manual_seed(0)
    x, offset = torch.randn(1, 2, 2, 600).bfloat16(), torch.randn(1, 18, 2, 600).bfloat16()
    weight = torch.randn(2, 2, 3, 3)
    with torch.autocast('cpu', torch.bfloat16):
        ours = deform_conv(x, offset, weight)
    expected = deform_conv2d(x.float(), offset.float(), weight, padding=1)
    torch.testing.assert_close(ours.float(), expected, atol=0.1, rtol=0.02)
