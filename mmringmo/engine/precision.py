"""Choosing and entering mixed precision on the device that the runner uses."""

from contextlib import AbstractContextManager

import torch
from mmengine.device import get_device

from mmringmo.errors import UserError


def has_native_bf16() -> bool:
    """Whether bf16 is faster than fp32 here. Where it is emulated, it is slower."""
    if get_device() == 'cuda':
        return torch.cuda.get_device_capability()[0] >= 8
    native = getattr(torch.cpu, '_is_avx512_bf16_supported', None)
    return get_device() == 'cpu' and native is not None and native()


def resolve_dtype(dtype: str | None) -> torch.dtype:
    """None means bf16 where it is native, else fp32."""
    if dtype is None:
        return torch.bfloat16 if has_native_bf16() else torch.float32
    if dtype not in ('float32', 'bfloat16'):
        raise UserError(f"dtype={dtype!r} must be 'float32', 'bfloat16' or None")
    return getattr(torch, dtype)


def autocast(dtype: torch.dtype) -> AbstractContextManager:
    device = 'cuda' if get_device() == 'cuda' else 'cpu'
    return torch.autocast(device, torch.bfloat16, enabled=dtype == torch.bfloat16)
