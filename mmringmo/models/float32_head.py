"""Keeping a detection head's geometry out of mixed precision."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class Float32Head:
    """Mixed into a stock dense head: targets, losses, decoding and NMS run in fp32.

    bf16 rounds a coordinate of 900 to a multiple of 4, fp16 overflows on its area, and mmcv's
    focal loss and NMS have no bf16 kernels.
    """

    def loss_by_feat(self, *args: Any, **kwargs: Any) -> Any:
        return _in_float32(super().loss_by_feat, args, kwargs)  # type: ignore[misc]

    def predict_by_feat(self, *args: Any, **kwargs: Any) -> Any:
        return _in_float32(super().predict_by_feat, args, kwargs)  # type: ignore[misc]


def _in_float32(method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with torch.autocast(args[0][0].device.type, enabled=False):
        return method(*map(_cast_levels, args), **kwargs)


def _cast_levels(value: Any) -> Any:
    """A head's outputs are lists with one map for each level; its other arguments are not."""
    if isinstance(value, list | tuple) and all(isinstance(item, Tensor) for item in value):
        return [item.float() for item in value]
    return value
