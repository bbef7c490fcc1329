"""A config's model and optimiser wrapper, with stock parts in place of this project's."""

from collections.abc import Callable
from copy import deepcopy
from importlib import import_module
from typing import Any

import torch
from mmengine import Config
from mmengine.optim import OptimWrapper, build_optim_wrapper
from mmengine.registry import MODELS
from mmengine.utils import apply_to
from torch import nn

from mmringmo.engine.data import nested_dicts
from mmringmo.engine.precision import autocast

_TYPES = {
    'mmringmo.AnyBatchNorm': 'BN',
    'mmringmo.RepPointsHead': 'mmdet.RepPointsHead',
    'mmringmo.RotatedFCOSHead': 'mmrotate.RotatedFCOSHead',
}
_GPU_TYPES = {'mmringmo.RotatedIoULoss': 'mmrotate.RotatedIoULoss'}
_SWIN_OF = {'mmpretrain': 'mmpretrain', 'mmdet': 'mmdet', 'mmrotate': 'mmdet', 'mmseg': 'mmseg'}


def notes(task: str, device: torch.device, dtype: torch.dtype) -> list[str]:
    """Where the stock rows are not stock, apart from the data pipeline and the preprocessor."""
    gpu, half = device.type == 'cuda', dtype != torch.float32
    applies = {
        'The decoder has no stock form, so all rows use ours.': task == 'pretrain',
        'The head has no stock form, so all rows use ours.': task == 'change',
        'All rows use our Dice loss.': task in ('segment', 'change'),
        "mmrotate's IoU loss needs a GPU, so the stock rows use ours.": (
            task == 'detect-rotated' and not gpu
        ),
        "mmcv's deformable convolution has no bf16 kernel, so stock runs it in fp32.": (
            task == 'detect' and half
        ),
        'Like ours, the stock head computes its targets and losses in fp32.': (
            task.startswith('detect') and half
        ),
        "mmdet's point assigner fails on a GPU unless that is the default device, as it is here.": (
            task == 'detect' and gpu
        ),
    }
    return [note for note, holds in applies.items() if holds]


def model(cfg: Config, device: torch.device) -> Any:
    """The toolbox's own Swin, of the same size, under stock heads."""
    config = deepcopy(cfg.model)
    types = _TYPES | (_GPU_TYPES if device.type == 'cuda' else {})
    for part in nested_dicts(config):
        if part.get('type') in types:
            part['type'] = types[part['type']]
    result = MODELS.build(config)  # FD-MIM sizes its decoder by our encoder

    toolbox = _SWIN_OF[cfg.default_scope]
    size = dict(embed_dims=96, depths=(2, 2, 6, 2), num_heads=(3, 6, 12, 24))
    size = {key: config.backbone.get(key, default) for key, default in size.items()}
    result.backbone = import_module(f'{toolbox}.models').SwinTransformer(
        **({'arch': size} if toolbox == 'mmpretrain' else size),
        out_indices=config.backbone.out_indices,
        drop_path_rate=config.backbone.get('drop_path_rate', 0.1),
    )
    return result


def make_runnable(model: Any, device: torch.device, dtype: torch.dtype) -> None:
    """The least that a stock detection head needs in order to train here; see `notes`."""
    if (head := getattr(model, 'bbox_head', None)) is None:
        return
    from mmcv.ops import DeformConv2d

    if dtype != torch.float32:
        head.loss_by_feat = _in_float32(head.loss_by_feat, device)
        for module in head.modules():
            if isinstance(module, DeformConv2d):
                module.forward = _in_float32(module.forward, device)
    if device.type == 'cuda' and hasattr(head, 'init_assigner'):
        assign = head.init_assigner.assign

        def assign_on_device(*args: Any, **kwargs: Any) -> Any:
            with device:
                return assign(*args, **kwargs)

        head.init_assigner.assign = assign_on_device


def _in_float32(function: Callable[..., Any], device: torch.device) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        args = apply_to(
            args, lambda x: torch.is_tensor(x) and x.is_floating_point(), torch.Tensor.float
        )
        with torch.autocast(device.type, enabled=False):
            return function(*args)

    return call


def optim_wrapper(
    model: nn.Module, cfg: Config, device: torch.device, dtype: torch.dtype
) -> OptimWrapper:
    """mmengine's wrapper round the config's optimiser."""
    config = {key: value for key, value in cfg.optim_wrapper.items() if key != 'dtype'}
    if device.type == 'cuda' and dtype != torch.float32:
        return build_optim_wrapper(model, config | dict(type='AmpOptimWrapper', dtype=dtype))
    wrapper = build_optim_wrapper(model, config | dict(type='OptimWrapper'))
    wrapper.optim_context = lambda model: autocast(dtype)  # AmpOptimWrapper refuses a CPU
    return wrapper
