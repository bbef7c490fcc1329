"""Small encoders whose every parameter matters, and a way to compare two of them."""

import pytest
import torch

from mmringmo.models import RingMoLite

TINY = dict(embed_dims=16, depths=(2, 2, 2, 2), num_heads=(1, 2, 4, 8), drop_path_rate=0.0)


def randomise(module, seed=0):
    """Move every parameter off its start, where zeros and ones would hide a fault."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, parameter in module.named_parameters():
            fan_in = 1 if name.endswith('table') else max(parameter[0].numel(), 4)
            parameter += torch.randn(parameter.shape, generator=generator) * 0.5 / fan_in**0.5
    return module


def tiny_encoder(**arguments):
    torch.manual_seed(0)
    return randomise(RingMoLite(**{**TINY, **arguments}))


def outputs_and_gradients(function, *inputs, parameters=()):
    """The outputs, then the gradients of a random weighting of them."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    outputs = function(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    generator = torch.Generator().manual_seed(1)
    weights = [torch.randn(y.shape, generator=generator).to(y) for y in outputs]
    sources = [*inputs, *parameters]
    return [*outputs, *torch.autograd.grad(outputs, sources, weights, materialize_grads=True)]


def assert_agree(results, references, tolerance):
    """Each result is within `tolerance` of its reference, relative to that reference's norm."""
    for i, (result, reference) in enumerate(zip(results, references, strict=True)):
        assert result.shape == reference.shape
        result, reference = (x.detach().cpu().double() for x in (result, reference))
        error, size = (result - reference).norm(), reference.norm()
        assert error <= tolerance * size + 1e-7, f'tensor {i}: error {error:.3g} of {size:.3g}'


def skip_without_kernels(dtype):
    if dtype == torch.float16 and torch.__version__ < '2.2':
        pytest.skip('this torch has no fp16 on a CPU')
