from types import SimpleNamespace

import pytest
import torch

from mmringmo.errors import UserError
from mmringmo.ops import dispatch

ON_GPU = SimpleNamespace(is_cuda=True, device='cuda', dtype=torch.bfloat16, numel=lambda: 1)


@pytest.fixture
def gpu(monkeypatch):
    """A stand-in for a GPU, whose capability a test may change."""
    pytest.importorskip('triton', minversion='3.6')
    gpu = SimpleNamespace(capability=(8, 0))
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda device: gpu.capability)
    dispatch.kernel_obstacle.cache_clear()
    yield gpu
    dispatch.kernel_obstacle.cache_clear()


@pytest.mark.parametrize('default', [False, True])
def test_none_follows_the_default_and_a_choice_overrides_it(default, gpu, monkeypatch):
    monkeypatch.setattr(dispatch, 'FUSED_BY_DEFAULT', default)
    chosen = [dispatch.use_kernels(fused, ON_GPU) for fused in (None, False, True)]
    assert chosen == [default, False, True]


@pytest.mark.parametrize('lack', ['capability 8.0', 'Triton'])
def test_a_lack_is_an_error_only_when_the_kernels_were_asked_for(lack, gpu, monkeypatch):
    monkeypatch.setattr(dispatch, 'FUSED_BY_DEFAULT', True)
    if lack == 'Triton':
        monkeypatch.setattr(dispatch, 'find_spec', lambda name: None)
    else:
        gpu.capability = (7, 5)
    assert not dispatch.use_kernels(None, ON_GPU)
    with pytest.raises(UserError, match=lack):
        dispatch.use_kernels(True, ON_GPU)
