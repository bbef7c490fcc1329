"""Counting a model's parameters and operations."""

import torch
from mmengine import Config
from mmengine.registry import MODELS, DefaultScope
from torch.utils.flop_counter import FlopCounterMode

from mmringmo.tasks import Task


def count_cost(cfg: Config, task: Task, size: int) -> tuple[int, int]:
    """Parameters and multiply-adds of the network that predicts, on `size` px images.

    Multiply-adds are those of matrix products and convolutions. An auxiliary head is left out.
    """
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        model = MODELS.build(cfg.model).eval()
    parameters = sum(p.numel() for k, p in model.named_parameters() if 'auxiliary_head' not in k)
    image = torch.zeros(1, task.dates * cfg.model.backbone.get('in_channels', 3), size, size)
    with FlopCounterMode(display=False) as counter:
        model(image, mode='tensor')
    return parameters, counter.get_total_flops() // 2
