"""Giving the encoder what its ImageNet weights expect: RGB, standardised."""

import math
from typing import Any

from mmringmo.engine.data import nested_dicts
from mmringmo.manifest import IMAGENET_MEAN, IMAGENET_STD
from mmringmo.swap.building import Part
from mmringmo.swap.host import Host
from mmringmo.swap.refusals import DoesNotFit

CONVERSIONS = ('Normaliz', 'Rerange', '2RGB', 'ToRGB', '2Gray')  # parts of steps' names
BGR_LOADERS = ('LoadImageFromFile', 'LoadImageFromNDArray')


def pipeline_steps(cfg: Part) -> list[Part]:
    """Every dict of the training data, or of the test data if the config only tests."""
    return list(nested_dicts(cfg.get('train_dataloader') or cfg.get('test_dataloader')))


def fit_scaling(cfg: Part, host: Host) -> list[str]:
    """Edit every preprocessor that is in use, or return why they stay as they are."""
    model = cfg['model']
    outer = model.get('data_preprocessor', cfg.get('data_preprocessor'))
    found = (outer, host.holder(model).get('data_preprocessor'))
    # One that holds another only passes the images on.
    preprocessors = [part.get('data_preprocessor', part) for part in found if part]
    reason = _not_bgr(pipeline_steps(cfg), host.bands)
    if reason or not preprocessors:
        return [
            f'The input scaling is kept, as {reason or "there is no data_preprocessor"}. '
            'The ImageNet weights expect standardised bands, with red first.'
        ]
    for part in preprocessors:
        uses_to_rgb = 'to_rgb' in part or host.kind in ('classifier', 'self-supervised')
        wanted: Part = {'to_rgb' if uses_to_rgb else 'bgr_to_rgb': True}
        if not (_close(part.get('mean'), IMAGENET_MEAN) and _close(part.get('std'), IMAGENET_STD)):
            wanted.update(mean=list(IMAGENET_MEAN), std=list(IMAGENET_STD))
            if part.get('pad_value') and not part.get('mean'):  # a grey in raw pixel values
                wanted['pad_value'] = 0
        if part.get('rgb_to_bgr'):
            wanted['rgb_to_bgr'] = False
        if any(part.get(key) != value for key, value in wanted.items()):
            _check_sole_reader(model)
        part.update(wanted)
    return []


def _not_bgr(steps: list[Part], bands: int) -> str | None:
    if bands != 3:
        return f'the images have {bands} band{"s" * (bands > 1)}'
    named = [(str(step.get('type')).rpartition('.')[2], step) for step in steps]
    for name, step in named:
        # In a step that pads, `to_rgb` only says how its `mean` colour is ordered.
        converts = step.get('to_rgb') and 'mean' not in step
        if converts or any(word in name for word in CONVERSIONS):
            return f'the pipeline has a {name} step'
    loaders = [step for name, step in named if name in BGR_LOADERS]
    if not loaders:
        return 'the images do not come from LoadImageFromFile'
    for loader in loaders:
        colour, backend = loader.get('color_type', 'color'), loader.get('imdecode_backend')
        if not colour.startswith('color') or backend == 'tifffile':
            return 'the pipeline reads the images as they are stored, not as 8-bit BGR'
    return None


def _close(values: Any, wanted: tuple[float, ...]) -> bool:
    return len(values or ()) == len(wanted) and all(
        math.isclose(a, b, rel_tol=1e-3) for a, b in zip(values, wanted, strict=True)
    )


def _check_sole_reader(model: Part) -> None:
    parts = list(nested_dicts(model))
    teachers = any(part.get('teacher_config') or part.get('teacher_backbone') for part in parts)
    if teachers or sum('backbone' in part for part in parts) > 1:
        raise DoesNotFit(
            'a second, trained network reads the same images and needs their present scaling, '
            "which is not the encoder's"
        )
