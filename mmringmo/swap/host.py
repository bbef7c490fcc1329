"""What a model's backbone takes and gives, measured by running it."""

import inspect
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call

from mmringmo.engine.data import nested_dicts
from mmringmo.swap.building import Part, count_parameters, sketch
from mmringmo.swap.refusals import DoesNotBuild, NotPlain, brief

SIDES = (64, 224, 256, 384, 32, 448, 512, 640)  # some backbones take one size only
# The stock base classes, by name, so that no toolbox is imported for another's sake.
KINDS = {
    'BaseDetector': 'detector',
    'BaseSegmentor': 'segmentor',
    'BaseClassifier': 'classifier',
    'BaseSelfSupervisor': 'self-supervised',
}


class Feature(NamedTuple):
    channels: int
    stride: int | None  # None for vectors and tokens


@dataclass
class Host:
    """The model that is to take the encoder."""

    path: tuple[str, ...]  # from the model's config to the part that holds the backbone
    kind: str | None  # a value of KINDS
    bands: int
    side: int
    features: list[list[Feature]]  # after the backbone, and after each neck that could be run
    headless: bool  # it only extracts features
    frozen: bool
    parameters: int
    tied: bool  # some parameter has two names
    other_names: list[str]  # of the parameters outside the backbone

    def holder(self, model: Part) -> Part:
        return reduce(lambda part, key: part[key], self.path, model)


def examine(model: Part) -> Host:
    path = _holder_path(model)
    if path is None:
        raise NotPlain('its model has no `backbone` entry')
    try:
        built = sketch(model)
    except Exception as error:  # a model's code can raise anything
        raise DoesNotBuild(f'it does not build with its own backbone ({brief(error)})') from error
    holder = holder_module(built)
    backbone = holder.get_submodule('backbone')
    holder.train()  # some backbones freeze their stages only then
    trained = sum(p.numel() for p in backbone.parameters() if p.requires_grad)
    images, outputs = _run_plain(backbone, _band_guesses(model, path))
    side = images.shape[-1]
    features = [describe(outputs, side)]
    strides = [feature.stride for feature in features[0] if feature.stride]
    if strides != sorted(strides):
        raise NotPlain(f'its backbone decodes or fuses branches: the strides are {strides}')
    neck = getattr(holder, 'neck', None)
    for part in neck if isinstance(neck, nn.Sequential) else filter(None, [neck]):
        if (outputs := run_neck(part, outputs)) is None:
            break
        features.append(describe(outputs, side))
    own = set(backbone.parameters())
    return Host(
        path=path,
        kind=next((KINDS[c.__name__] for c in type(holder).__mro__ if c.__name__ in KINDS), None),
        bands=images.shape[1],
        side=side,
        features=features,
        headless=not any('head' in name for name, _ in holder.named_children()),
        frozen=trained < 0.01 * count_parameters(backbone),
        parameters=count_parameters(built),
        tied=len(dict(built.named_parameters(remove_duplicate=False))) > len([*built.parameters()]),
        other_names=[name for name, p in built.named_parameters() if p not in own],
    )


def holder_module(model: nn.Module) -> Any:
    """The model itself, or the detector inside a tracker or a semi-supervised model."""
    for module in model.modules():
        if 'backbone' in dict(module.named_children()):
            return module
    raise NotPlain('its model, once built, has no `backbone`')


@torch.no_grad()
def run_neck(neck: nn.Module, inputs: Any) -> Any:
    """None if it needs a GPU, or more than the features."""
    try:
        return neck.eval()(inputs) if _tensors(inputs) else None
    except Exception:
        return None


def describe(outputs: Any, side: int) -> list[Feature]:
    return [
        Feature(x.shape[1], 2 ** round(math.log2(side / x.shape[-1])))
        if x.ndim == 4
        else Feature(x.shape[-1], None)
        for x in _tensors(outputs)
    ]


def _tensors(outputs: Any) -> list[Tensor]:
    if isinstance(outputs, list | tuple):
        return [tensor for output in outputs for tensor in _tensors(output)]
    return [outputs] if isinstance(outputs, Tensor) else []


def _holder_path(model: Part) -> tuple[str, ...] | None:
    parts: list[tuple[tuple[str, ...], Part]] = [((), model)]
    for path, part in parts:  # breadth first, as the list grows
        if isinstance(part.get('backbone'), dict):
            return path
        parts += [((*path, key), value) for key, value in part.items() if isinstance(value, dict)]
    return None


def _band_guesses(model: Part, path: tuple[str, ...]) -> list[int]:
    backbone = reduce(lambda part, key: part[key], (*path, 'backbone'), model)
    means = [len(d['mean']) for d in nested_dicts(model.get('data_preprocessor')) if d.get('mean')]
    guesses = (backbone.get('in_channels'), *means, 3)
    return list(dict.fromkeys(guess for guess in guesses if isinstance(guess, int)))


@torch.no_grad()
def _run_plain(backbone: nn.Module, bands: list[int]) -> tuple[Tensor, Any]:
    """Images and the outputs for them, if that is all there is to the backbone."""
    for argument in list(inspect.signature(backbone.forward).parameters.values())[1:]:
        variadic = argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
        if 'mask' in argument.name or (argument.default is argument.empty and not variadic):
            raise NotPlain(f'its backbone takes `{argument.name}` beside the image')
    backbone.eval()
    images, outputs = _run_smallest(backbone, bands)
    tensors = _tensors(outputs)
    if not tensors:
        raise NotPlain(f'its backbone gives a {type(outputs).__name__}, not feature maps')
    if any(tensor is images for tensor in tensors):
        raise NotPlain('its backbone hands the image on, for the neck to encode it again')
    backbone.train()
    try:
        in_training = [x.shape for x in _tensors(_forward(backbone, images))]
    except Exception:  # an operator that only a GPU has: the proof will tell
        return images, outputs
    if in_training != [x.shape for x in tensors]:
        raise NotPlain('its backbone gives other outputs in training than in testing')
    return images, outputs


def _run_smallest(backbone: nn.Module, bands: list[int]) -> tuple[Tensor, Any]:
    errors = []
    for side in SIDES:
        for count in bands:
            images = torch.zeros(2, count, side, side)
            try:
                return images, _forward(backbone, images)
            except Exception as error:
                errors.append(brief(error))
    raise DoesNotBuild(f'its own backbone does not run on the CPU ({errors[0]})')


def _forward(backbone: nn.Module, images: Tensor) -> Any:
    """A large model on a large image takes minutes, so try that without the arithmetic first."""
    if images.shape[-1] > SIDES[0]:
        state = dict([*backbone.named_parameters(), *backbone.named_buffers()])
        with suppress(Exception):
            shapes = {name: tensor.to('meta') for name, tensor in state.items()}
            outputs = functional_call(backbone, shapes, images.to('meta'))
            return tuple(torch.zeros(x.shape) for x in _tensors(outputs))
    return backbone(images)
