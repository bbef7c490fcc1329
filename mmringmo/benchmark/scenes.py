"""The benchmark's synthetic imagery, from the demo's generator."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmringmo.demo.render import KINDS, Scene
from mmringmo.demo.scenes import SOURCES
from mmringmo.prepare import prepare

TRAINING_SCENES = 18
CELL, CELLS = 256, 48  # a mosaic's pieces: their side, and how many different ones there are


def prepared_scenes(task: str, side: int, scratch: Path) -> Path:
    """A prepared folder of scenes for `task`. Those with objects have one for each 128 x 128 px."""
    source, folder, out = SOURCES[task], scratch / f'{task}-source', scratch / task
    if not out.exists():
        for i in range(TRAINING_SCENES):
            name = source.scenes[i % len(source.scenes)]
            scene = Scene(np.random.default_rng(i), side).lay_out(KINDS[name])
            for _ in range(len(scene.objects), (side // 128) ** 2) if scene.objects else ():
                scene.add_object(scene.objects[0].name)
            source.write(scene, name, folder, str(i))
        prepare(source.kind, folder, out, **source.options)
    return out


class Mosaic(NamedTuple):
    pixels: np.ndarray  # (side, side, 3)
    cover: np.ndarray  # (side, side), six classes
    corners: np.ndarray  # (N, 8), whole numbers


def mosaic(side: int, seed: int) -> Mosaic:
    """A large scene pieced from small ones. No row repeats a piece, which a codec could exploit."""
    rng, count = np.random.default_rng(seed), -(-side // CELL)
    grid = [[_cell(k) for k in rng.permutation(CELLS)[:count].tolist()] for _ in range(count)]
    pixels, cover = (
        np.vstack([np.hstack([cell[layer] for cell in row]) for row in grid])[:side, :side]
        for layer in (0, 1)
    )
    corners = np.vstack(
        [
            cell.corners + np.tile([x * CELL, y * CELL], 4)
            for y, row in enumerate(grid)
            for x, cell in enumerate(row)
        ]
    )
    return Mosaic(pixels, cover, corners[(corners < side).all(1)])


@cache
def _cell(number: int) -> Mosaic:
    kind = list(KINDS.values())[number % len(KINDS)]
    scene = Scene(np.random.default_rng(number), CELL).lay_out(kind)
    corners = np.array([item.corners for item in scene.objects]).reshape(-1, 8)
    return Mosaic(scene.photograph(), scene.cover, corners.round().astype(int))
