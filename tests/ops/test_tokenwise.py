import pytest
import torch
import torch.nn.functional as F

from mmringmo.ops.tokenwise import layer_norm, linear
from tests.support.encoders import assert_agree, outputs_and_gradients


@pytest.mark.parametrize('shape', [(3, 8), (2, 9, 11, 8), (1, 300, 1), (700, 48)])
@pytest.mark.parametrize('outputs', [1, 24])
@pytest.mark.parametrize('bias', [False, True])
def test_linear_equals_pytorchs(shape, outputs, bias):
    x = torch.randn(*shape[:-1], 2 * shape[-1])[..., ::2]
    inputs = [x, torch.randn(outputs, shape[-1]), torch.randn(outputs)][: 2 + bias]
    expected = outputs_and_gradients(F.linear, *inputs)
    assert_agree(outputs_and_gradients(linear, *inputs), expected, 1e-5)


@pytest.mark.parametrize('shape', [(8,), (3, 8), (2, 9, 11, 8), (1, 300, 1), (0, 8)])
@pytest.mark.parametrize(('dtype', 'tolerance'), [(torch.float32, 1e-6), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize('gelu', [False, True])
@pytest.mark.parametrize('bias', [False, True])
@torch.no_grad()
def test_linear_at_inference_takes_any_strides(shape, dtype, tolerance, gelu, bias):
    torch.manual_seed(0)
    shapes = [shape, (24, shape[-1]), (24,)][: 2 + bias]
    inputs = [torch.randn(*size, 2).to(dtype)[..., 0] for size in shapes]
    expected = F.linear(*(x.double() for x in inputs))
    assert_agree([linear(*inputs, gelu=gelu)], [F.gelu(expected) if gelu else expected], tolerance)


def test_layer_norm_sums_gradients_over_many_bf16_tokens():
    weight, bias = torch.ones(16, requires_grad=True), torch.zeros(16, requires_grad=True)
    y = layer_norm(torch.randn(5000, 16).bfloat16(), weight, bias, 1e-5)
    y.sum().backward()
    assert y.dtype == torch.bfloat16
    assert bias.grad.tolist() == [5000] * 16
