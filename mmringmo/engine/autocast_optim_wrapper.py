"""Mixed-precision training on a CPU as well as a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.logging import print_log
from mmengine.optim import OptimWrapper
from mmengine.utils import digit_version

from mmringmo.engine.precision import autocast, resolve_dtype
from mmringmo.registry import OPTIM_WRAPPERS


@OPTIM_WRAPPERS.register_module()
class AutocastOptimWrapper(OptimWrapper):
    """Runs the forward pass under autocast, and steps all parameters in a few fused calls.

    Args:
        dtype: 'bfloat16', 'float32', or None for bf16 where the device computes it natively.
    """

    def __init__(
        self, optimizer: torch.optim.Optimizer, dtype: str | None = None, **kwargs: Any
    ) -> None:
        _merge_groups(optimizer)
        super().__init__(optimizer, **kwargs)
        self.dtype = resolve_dtype(dtype)
        print_log(f'Training in {self.dtype}', logger='current')

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), autocast(self.dtype):
            yield


def _merge_groups(optimizer: torch.optim.Optimizer) -> None:
    """`paramwise_cfg` gives every tensor a group of its own, and each group is a separate step."""
    can_fuse = isinstance(optimizer, torch.optim.Adam | torch.optim.AdamW) and (
        digit_version(torch.__version__) >= digit_version('2.4.0')
    )
    merged: dict[str, dict[str, Any]] = {}
    for group in optimizer.param_groups:
        options = {key: value for key, value in group.items() if key != 'params'}
        if can_fuse and options['fused'] is None and options['foreach'] is None:
            options['fused'] = all(p.device.type in ('cpu', 'cuda') for p in group['params'])
        key = repr(sorted(options.items()))
        merged.setdefault(key, {**options, 'params': []})['params'] += group['params']
    optimizer.param_groups = list(merged.values())
