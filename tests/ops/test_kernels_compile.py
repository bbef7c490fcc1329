"""Each kernel compiles for real GPUs, once for all image sizes. This needs no GPU."""

import os
from types import SimpleNamespace

import pytest
import torch

triton = pytest.importorskip('triton', minversion='3.6')
pytestmark = pytest.mark.skipif(os.environ.get('TRITON_INTERPRET') == '1', reason='interpreted')

SMALLEST_SHARED_MEMORY = 99 * 1024  # per program, on compute capability 8.6 and 8.9


@pytest.fixture(params=[80, 90], ids='sm_{}'.format)
def compiled(request, monkeypatch):
    """Launches go through Triton's own specialisation and compiler, and stop short of running."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import jit

    driver = SimpleNamespace(
        get_current_device=lambda: f'sm_{request.param}',
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget('cuda', request.param, 32),
    )
    kernels, run = set(), jit.JITFunction.run

    def compile_only(function, *args, **kwargs):
        kernels.add(run(function, *args, **{**kwargs, 'warmup': True}))

    monkeypatch.setattr(triton.runtime.driver, '_active', driver)
    monkeypatch.setattr(jit.JITFunction, 'run', compile_only)
    return kernels


def launch(size, dtype):
    """The kernels of Swin-T's first stage, forward and backward."""
    from mmringmo.ops.kernels.high_frequency import AddHighFrequency
    from mmringmo.ops.kernels.tokenwise import gelu_linear, norm_linear
    from mmringmo.ops.kernels.window_attention import WindowAttention

    def parameters(*shapes):
        return [torch.zeros(shape, requires_grad=True) for shape in shapes]

    qkv = torch.zeros(*size, 288, dtype=dtype)
    for shift in 0, 3:
        x = WindowAttention.apply(qkv, *parameters(288, (169, 3)), 7, shift)
        x = AddHighFrequency.apply(x, x, *parameters((48, 1, 3, 3), (48, 1, 1, 1), 48))
        x = norm_linear(x, *parameters(96, 96), 1e-5, *parameters((384, 96), 384))
        gelu_linear(x, *parameters((96, 384), 96)).sum().backward()


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float32], ids=str)
def test_seven_kernels_serve_every_size(compiled, dtype):
    # Triton would otherwise compile anew for an integer that is 1 or a multiple of 16.
    for size in (1, 1, 1), (16, 16, 32), (3, 9, 1), (2, 14, 15):
        launch(size, dtype)
    assert len(compiled) == 7
    for kernel in compiled:
        assert kernel.asm['cubin']
        assert kernel.metadata.shared <= SMALLEST_SHARED_MEMORY
        assert 'tt.atomic' not in kernel.asm['ttir']
        assert ('mma' in kernel.asm['ptx']) == kernel.name.startswith('attention')
