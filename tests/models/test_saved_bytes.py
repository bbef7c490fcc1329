"""What a GPU keeps for the backward pass under bf16 autocast, counted on tensors without data."""

import os
from contextlib import nullcontext

import pytest
import torch
from torch._subclasses import FakeTensorMode

from mmringmo.models import RingMoLite
from mmringmo.ops import dispatch

triton = pytest.importorskip('triton', minversion='3.6')
pytestmark = pytest.mark.skipif(os.environ.get('TRITON_INTERPRET') == '1', reason='interpreted')


@pytest.fixture
def gpu(monkeypatch):
    """A GPU's autocast rules and choice of kernels, with launches that do nothing."""
    monkeypatch.setattr(dispatch, 'is_eager', lambda: True)
    monkeypatch.setattr(dispatch, 'kernel_obstacle', lambda device: None)
    monkeypatch.setattr('mmringmo.ops.kernels.grid._multiprocessors', lambda device: 1)
    monkeypatch.setattr(triton.JITFunction, 'run', lambda *_, **__: None)
    monkeypatch.setattr(torch.cuda, 'device_of', nullcontext)
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, 'is_available', lambda: True)
        patch.setattr(torch.cuda, 'is_bf16_supported', lambda: True)
        autocast = torch.autocast('cuda', torch.bfloat16)
    with autocast:
        yield


def saved_mib(model, shape):
    kept = set()

    def keep(tensor):
        kept.add(tensor.untyped_storage())
        return tensor

    with FakeTensorMode(), torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        state = {
            name: torch.empty(x.shape, dtype=x.dtype, device='cuda', requires_grad=x.requires_grad)
            for name, x in [*model.named_parameters(), *model.named_buffers()]
        }
        torch.func.functional_call(model, state, torch.empty(shape, device='cuda'))
    return sum(storage.nbytes() for storage in kept) / 2**20


def test_the_fused_path_keeps_under_half_of_what_mmdets_swin_does(gpu):
    swin = pytest.importorskip('mmdet.models.backbones.swin')
    models = swin.SwinTransformer(), RingMoLite(fused=False), RingMoLite(fused=True)
    stock, plain, fused = (saved_mib(model, (128, 3, 224, 224)) for model in models)
    print(f'MiB kept: mmdet {stock:,.0f}, reference {plain:,.0f}, fused {fused:,.0f}')
    assert stock / 3 < fused < stock / 2
