"""Writing synthetic scenes in the layouts that `prepare` reads from users."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from PIL import Image

from mmringmo.demo.render import BUILDING, COVER, KINDS, Scene
from mmringmo.files import StrPath

_WITH_OBJECTS = tuple(name for name, kind in KINDS.items() if kind.objects)


def _target(folder: Path, name: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def _save(pixels: np.ndarray, folder: Path, name: str) -> None:
    Image.fromarray(pixels).save(_target(folder, f'{name}.png'), compress_level=1)


def _unlabelled(scene: Scene, kind: str, folder: Path, name: str) -> None:
    _save(scene.photograph(), folder, name)


def _folders(scene: Scene, kind: str, folder: Path, name: str) -> None:
    _save(scene.photograph(), folder / kind, name)


def _voc(scene: Scene, kind: str, folder: Path, name: str) -> None:
    _save(scene.photograph(), folder / 'JPEGImages', name)
    root = Element('annotation')
    for item in scene.objects:
        node = SubElement(root, 'object')
        SubElement(node, 'name').text = item.name
        box = SubElement(node, 'bndbox')
        edges = (*item.outline.min(0), *item.outline.max(0))
        for tag, edge in zip(('xmin', 'ymin', 'xmax', 'ymax'), edges, strict=True):
            SubElement(box, tag).text = str(round(edge))
    ElementTree(root).write(_target(folder / 'Annotations', f'{name}.xml'))


def _dota(scene: Scene, kind: str, folder: Path, name: str) -> None:
    _save(scene.photograph(), folder / 'images', name)
    lines = [
        ' '.join([*(f'{value:.1f}' for value in item.corners.ravel()), item.name, '0\n'])
        for item in scene.objects
    ]
    _target(folder / 'labelTxt', f'{name}.txt').write_text(''.join(lines))


def _masks(scene: Scene, kind: str, folder: Path, name: str) -> None:
    scene.objects.clear()
    _save(scene.photograph(), folder / 'images', name)
    _save(np.array(list(COVER.values()), np.uint8)[scene.cover], folder / 'masks', name)


def _pairs(scene: Scene, kind: str, folder: Path, name: str) -> None:
    before = scene.cover == BUILDING
    dates = [scene.photograph()]
    scene.add_buildings(4)
    dates.append(scene.photograph())
    for date, pixels in zip(scene.rng.permutation(['A', 'B']), dates, strict=True):
        _save(pixels, folder / date, name)
    _save(((scene.cover == BUILDING) != before) * np.uint8(255), folder / 'label', name)


@dataclass(frozen=True)
class Source:
    kind: str  # of `prepare`
    write: Callable[[Scene, str, Path, str], None]
    size: int = 128
    scenes: tuple[str, ...] = tuple(KINDS)
    options: dict[str, Any] = field(default_factory=dict)  # of `prepare`


SOURCES = {
    'pretrain': Source('unlabelled', _unlabelled, size=96, options={'train_ratio': 0.8}),
    'classify': Source('folders', _folders, size=96),
    'detect': Source('voc', _voc, scenes=_WITH_OBJECTS),
    'detect-rotated': Source('dota', _dota, scenes=('harbour', 'airfield')),
    'segment': Source('masks', _masks, options={'legend': {k: list(v) for k, v in COVER.items()}}),
    'change': Source('pairs', _pairs, scenes=('farmland', 'village', 'woodland')),
}


def write_source(task: str, folder: StrPath, count: int, seed: int = 0) -> None:
    """Write `count` labelled scenes for `task`. No two tasks or seeds share a scene."""
    source = SOURCES[task]
    for i in range(count):
        kind = source.scenes[i % len(source.scenes)]
        rng = np.random.default_rng([seed, list(SOURCES).index(task), i])
        source.write(Scene(rng, source.size).lay_out(KINDS[kind]), kind, Path(folder), f'{i:05d}')
