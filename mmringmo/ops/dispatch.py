"""Choosing between a reference function and its faster forms."""

import os
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from mmringmo.errors import UserError

# What `fused=None` means on a GPU. It stays False until `make gpu` has passed on a real GPU.
FUSED_BY_DEFAULT = False

_MIN_TRITON = (3, 6)
_MIN_CAPABILITY = (8, 0)
# The public name is new in torch 2.3.
_is_compiling = getattr(torch.compiler, 'is_compiling', None) or torch._utils.is_compiling


def is_eager() -> bool:
    """False under whatever is to see the plain operations: torch.compile, export, tracing,
    dispatch modes such as the FLOP counter, and torch.func."""
    return not (
        _is_compiling()
        or torch.jit.is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
    )


def use_cpu_forms(fused: bool | None, x: Tensor) -> bool:
    """Whether the forms that suit a CPU are wanted for `x`."""
    wanted = fused is not False and is_eager() and x.is_cpu and x.numel() > 0
    return wanted and not use_kernels(fused, x)


def infers_on_cpu(fused: bool | None, x: Tensor) -> bool:
    """The same for those of them that have no gradient."""
    return not torch.is_grad_enabled() and use_cpu_forms(fused, x)


def use_kernels(fused: bool | None, x: Tensor) -> bool:
    """Whether the Triton kernels are wanted for `x` and can run where it lies."""
    if not (FUSED_BY_DEFAULT if fused is None else fused) or not is_eager():
        return False
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16) or not x.numel():
        return False
    if not x.is_cuda:  # Triton's interpreter runs kernels on the CPU, but is wrong in bf16
        return os.environ.get('TRITON_INTERPRET') == '1' and x.dtype != torch.bfloat16
    obstacle = kernel_obstacle(x.device)
    if obstacle and fused:
        raise UserError(f'fused=True needs {obstacle}: set fused=None')
    return not obstacle


@cache
def kernel_obstacle(device: torch.device) -> str | None:
    """What the kernels need and this GPU or environment lacks, if anything."""
    if torch.version.hip or torch.cuda.get_device_capability(device) < _MIN_CAPABILITY:
        return 'an NVIDIA GPU of compute capability 8.0 or later'
    if find_spec('triton'):
        import triton

        if tuple(map(int, triton.__version__.split('.')[:2])) >= _MIN_TRITON:
            return None
    return 'Triton 3.6 or later'
