import pytest
import torch
import torch.nn.functional as F

from mmringmo.ops.tokenwise import in_chunks, layer_norm, linear
from tests.support.encoders import assert_agree, outputs_and_gradients


@pytest.mark.parametrize('shape', [(3, 8), (2, 9, 11, 8), (1, 300, 1), (700, 48)])
@pytest.mark.parametrize('outputs', [1, 24])
@pytest.mark.parametrize('bias', [False, True])
def test_linear_equals_pytorchs(shape, outputs, bias):
    x = torch.randn(*shape[:-1], 2 * shape[-1])[..., ::2]
    inputs = [x, torch.randn(outputs, shape[-1]), torch.randn(outputs)][: 2 + bias]
    expected = outputs_and_gradients(F.linear, *inputs)
    assert_agree(outputs_and_gradients(linear, *inputs), expected, 1e-5)


def test_layer_norm_sums_gradients_over_many_bf16_tokens():
    weight, bias = torch.ones(16, requires_grad=True), torch.zeros(16, requires_grad=True)
    y = layer_norm(torch.randn(5000, 16).bfloat16(), weight, bias, 1e-5)
    y.sum().backward()
    assert y.dtype == torch.bfloat16
    assert bias.grad.tolist() == [5000] * 16


def test_chunks_cover_every_token_in_order_at_inference_only():
    x, sizes = torch.randn(2, 5, 7, 3), []

    def double(part):
        sizes.append(part.numel() // 3)
        return part.repeat_interleave(2, -1)

    with torch.no_grad():
        assert torch.equal(in_chunks(double, x, 2**17), x.repeat_interleave(2, -1))
    assert sizes == [18, 18, 18, 16]
    in_chunks(double, x, 2**17)
    assert sizes[4:] == [70]
