"""Building a model to look at it: on the CPU, quietly, and with no download."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any
from unittest import mock

import torch
from mmengine import Config, ConfigDict
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, DefaultScope
from torch import Tensor, nn

from mmringmo.engine.data import nested_dicts
from mmringmo.quiet import quietly

Part = dict[str, Any]


@contextmanager
def workshop(scope: str | None) -> Iterator[None]:
    """The config's registry scope and a fixed seed, without the toolboxes' logs and warnings."""
    with (
        # A config without a scope must not get the one that this process used last.
        mock.patch.object(DefaultScope, '_instance_dict', OrderedDict()),
        DefaultScope.overwrite_default_scope(scope),
        torch.random.fork_rng(devices=[]),
        quietly(),
    ):
        torch.default_generator.manual_seed(0)
        yield


def model_of(cfg: Config | Part) -> Part:
    """A copy of the model's config as the runner builds it."""
    model = deepcopy(cfg['model'])
    if cfg.get('data_preprocessor') is not None:
        model.setdefault('data_preprocessor', deepcopy(cfg['data_preprocessor']))
    return model


def build(part: Part | list[Part]) -> nn.Module:
    """With no pretrained weights. A list is built as a sequence."""
    copy = ConfigDict(part=deepcopy(part)).part
    for entry in nested_dicts(copy):
        for key, value in entry.items():
            if key in ('pretrained', 'checkpoint') or str(key).endswith('_ckpt'):
                entry[key] = False if isinstance(value, bool) else None
            elif key == 'init_cfg' and any('checkpoint' in d for d in nested_dicts(value)):
                entry[key] = None
            elif key == 'type' and value == 'MMSyncBN':  # it cannot be made outside a process group
                entry[key] = 'BN'
    # Some parts fetch a tokenizer or a teacher by themselves, as they are made.
    with mock.patch('socket.getaddrinfo', side_effect=OSError('swap downloads nothing')):
        return revert_sync_batchnorm(MODELS.build(copy))


def sketch(part: Part | list[Part]) -> nn.Module:
    """Good for shapes only: drawing the weights of a large model takes far longer than the rest."""

    def skip(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return tensor

    with (
        mock.patch.multiple(Tensor, uniform_=skip, normal_=skip),
        mock.patch.object(nn.init, 'trunc_normal_', skip),
    ):
        return build(part)


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())
