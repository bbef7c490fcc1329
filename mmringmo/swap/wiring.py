"""The ways to connect the encoder to a model's necks and heads, best first."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import torch

from mmringmo.engine.data import nested_dicts
from mmringmo.swap.building import Part, sketch
from mmringmo.swap.host import Feature, Host, describe, run_neck

STAGES = [Feature(96 * 2**i, 4 * 2**i) for i in range(4)]
POOLING = dict(type='mmpretrain.GlobalAveragePooling')
REWIRED, ADAPTED, LINEAR = 'rewired', 'adapted', 'linear head'


def wirings(model: Part, host: Host, encoder: Part) -> Iterator[tuple[str, Part]]:
    """Each way that could work, by name, and a copy of `model` that is wired so."""
    last = (LINEAR, _classify_linearly) if host.kind == 'classifier' else (ADAPTED, _adapt)
    for name, wire in ((REWIRED, _rewire), last):
        copy = deepcopy(model)
        holder = host.holder(copy)
        holder['backbone'] = deepcopy(encoder)
        if wire(holder, host):
            yield name, copy


def _rewire(holder: Part, host: Host) -> bool:
    """Give the encoder's own maps to the necks and heads."""
    old, necks = host.features, _as_list(holder.get('neck'))
    if necks and len({f.stride for f in old[0]}) == 1 and _strides(old[-1]) == _strides(STAGES):
        old, necks, holder['neck'] = old[-1:], [], None  # it only made a pyramid from one stride
    stages = _stages_for(old[0], host.kind)
    if not stages:
        return False
    holder['backbone']['out_indices'] = stages
    new = [STAGES[i] for i in stages]
    sides = [host.side // (f.stride or 1) for f in new]
    outputs: Any = tuple(torch.zeros(1, f.channels, s, s) for f, s in zip(new, sides, strict=True))
    if not any(_strides(old[0])):
        holder['neck'] = [dict(POOLING), *necks] if necks else dict(POOLING)
        outputs = tuple(x.mean((2, 3)) for x in outputs)
        new = describe(outputs, host.side)
    for i, neck in enumerate(necks):
        _refit(neck, old[i], new)
        if i + 1 == len(old):  # the old neck did not run here: trust that its widths are its own
            return True
        try:
            outputs = run_neck(sketch(neck), outputs)
        except Exception:  # a neck's own checks
            return False
        new = describe(outputs, host.side)
        if len(new) != len(old[i + 1]):
            return False
    heads = [value for key, value in holder.items() if 'head' in key]
    tops = [head for value in heads for head in _as_list(value)]
    inner = [d for head in tops for d in nested_dicts(list(head.values())) if 'in_index' in d]
    refitted = [_refit(head, old[-1], new) for head in (*tops, *inner)]
    # A head with no width to set, such as one that takes logits, would accept the wrong one.
    same = [f.channels for f in new] == [f.channels for f in old[-1]]
    return same or any(refitted) or host.headless


def _stages_for(old: list[Feature], kind: str | None) -> tuple[int, ...]:
    """The stage that stands in for each output, or none at all."""
    strides, ours = _strides(old), _strides(STAGES)
    if len(set(strides)) == len(old) and set(strides) <= set(ours) and ours[-1] in strides:
        return tuple(map(ours.index, strides))
    # Boxes are placed by stride. Masks are resized to the image, and classes are pooled.
    coarse = kind == 'segmentor' and (strides[-1] or 0) >= 8
    if len(old) <= len(ours) and (coarse or kind in ('classifier', 'self-supervised')):
        return tuple(range(len(ours) - len(old), len(ours)))
    return ()


def _refit(part: Part, old: list[Feature], new: list[Feature]) -> bool:
    """Set the widths, strides and dilations of a neck or head. True if it states a width."""
    index = part.get('in_index', -1)
    chosen = index if isinstance(index, list | tuple) else range(len(old))
    pairs = [(old[i], new[i]) for i in chosen]
    before, after = pairs[index if isinstance(index, int) else -1]
    stated = False
    for key, value in part.items():
        if key.endswith(('in_channels', 'strides')) and isinstance(value, list | tuple):
            field = 'channels' if key.endswith('channels') else 'stride'
            for run in (pairs, pairs[::-1], pairs[-len(value) :], pairs[: len(value)]):
                if list(value) == [getattr(a, field) for a, _ in run]:
                    part[key] = type(value)(getattr(b, field) for _, b in run)
                    stated = True
                    break
        elif key.endswith('in_channels'):
            # A second width, such as `c1_in_channels`, is that of a skip from an early map.
            order = [(before, after), *pairs[::-1]] if key == 'in_channels' else pairs
            if widths := [b.channels for a, b in order if a.channels == value]:
                part[key], stated = widths[0], True
        elif key in ('dilation', 'dilations') and before.stride and after.stride:
            part[key] = _rescale(value, before.stride / after.stride)
    if stated and part.get('num_convs') == 0 and 'channels' in part:  # nothing changes the width
        part['channels'] = part['in_channels']
    return stated


def _rescale(dilation: Any, factor: float) -> Any:
    """The dilation that reaches as many pixels as before."""
    if isinstance(dilation, list | tuple):
        return type(dilation)(_rescale(item, factor) for item in dilation)
    return max(1, round(dilation * factor))


def _adapt(holder: Part, host: Host) -> bool:
    """Reproduce the old backbone's maps, and leave the rest alone."""
    old = host.features[0]
    holder['backbone'].update(
        type='mmringmo.AdaptedRingMoLite',
        out_channels=tuple(f.channels for f in old),
        out_strides=tuple(_strides(old)),
    )
    return all(_strides(old))


def _classify_linearly(holder: Part, host: Host) -> bool:
    """Replace a neck and head that were made for the old backbone's tokens or logits."""
    head = holder.get('head') or {}
    kept = {key: head[key] for key in ('loss', 'topk', 'thr', 'cal_acc') if key in head}
    labels = 'MultiLabel' if 'MultiLabel' in str(head.get('type')) else ''
    classes = head.get('num_classes', host.features[-1][-1].channels)
    holder['backbone']['out_indices'] = (len(STAGES) - 1,)
    holder['neck'] = dict(POOLING)
    holder['head'] = dict(
        type=f'mmpretrain.{labels}LinearClsHead',
        num_classes=classes,
        in_channels=STAGES[-1].channels,
        **kept,
    )
    return bool(head) and 'task_heads' not in head


def _as_list(value: Any) -> list[Part]:
    parts = value if isinstance(value, list | tuple) else [value]
    return [part for part in parts if isinstance(part, dict)]


def _strides(features: list[Feature]) -> list[int | None]:
    return [feature.stride for feature in features]
