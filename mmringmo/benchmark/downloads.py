"""Synthetic downloads, in the layouts that both `prepare` and the stock converters read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import ROWSPERSTRIP

from mmringmo.benchmark.scenes import mosaic
from mmringmo.demo.render import BUILDING
from mmringmo.prepare.classes import ISAID, POTSDAM
from mmringmo.prepare.readers.segmentation import POTSDAM_TEST, POTSDAM_TRAIN

Scenes = Sequence[tuple[str, int]]  # the split and the side of each


@dataclass
class Truth:
    """What the tiles of a scene must hold."""

    images: list[np.ndarray]
    mask: np.ndarray | None = None
    corners: np.ndarray | None = None


def write_potsdam(folder: Path, scenes: Scenes) -> Iterator[Truth]:
    """Uncompressed TIFF files in deflated archives."""
    colours = np.array(list(POTSDAM.values()), np.uint8)
    for i, (split, side) in enumerate(scenes):
        pixels, cover, _ = mosaic(side, i)
        stem = f'top_potsdam_{(POTSDAM_TRAIN if split == "train" else POTSDAM_TEST)[i]}'
        _pack(folder / '3_Ortho_IRRG.zip', f'{stem}_IRRG.tif', pixels)
        labels = colours.take(cover, axis=0)
        _pack(folder / '5_Labels_all_noBoundary.zip', f'{stem}_label_noBoundary.tif', labels)
        yield Truth([pixels], cover)


def write_isaid(folder: Path, scenes: Scenes) -> Iterator[Truth]:
    """PNG files in archives."""
    colours = np.array(list(ISAID.values()), np.uint8)
    (folder / 'test').mkdir(parents=True)
    for i, (split, side) in enumerate(scenes):
        pixels, cover, _ = mosaic(side, i)
        _pack(folder / split / 'images/part1.zip', f'images/P{i:04d}.png', pixels)
        name = f'images/P{i:04d}_instance_color_RGB.png'
        _pack(folder / split / 'Semantic_masks/images.zip', name, colours.take(cover, axis=0))
        yield Truth([pixels], cover)


def write_levir_cd(folder: Path, scenes: Scenes) -> Iterator[Truth]:
    for i, (split, side) in enumerate(scenes):
        first, second = mosaic(side, 2 * i), mosaic(side, 2 * i + 1)
        changed = ((first.cover == BUILDING) != (second.cover == BUILDING)).astype(np.uint8)
        for name, pixels in dict(A=first.pixels, B=second.pixels, label=255 * changed).items():
            _save(folder / split / name / f'{split}_{i}.png', pixels)
        yield Truth([first.pixels, second.pixels], changed)


def write_dota(folder: Path, scenes: Scenes) -> Iterator[Truth]:
    (folder / 'labelTxt').mkdir(parents=True)
    for i, (_, side) in enumerate(scenes):
        pixels, _, corners = mosaic(side, i)
        _save(folder / f'images/P{i:04d}.png', pixels)
        np.savetxt(folder / f'labelTxt/P{i:04d}.txt', corners, '%d ' * 8 + 'ship 0')
        yield Truth([pixels], corners=corners)


def _encode(name: str, pixels: np.ndarray) -> bytes:
    content, image = BytesIO(), Image.fromarray(pixels)
    if name.endswith('.tif'):
        image.save(content, 'TIFF', tiffinfo={ROWSPERSTRIP: 1})
    else:
        image.save(content, 'PNG', compress_level=1)
    return content.getvalue()


def _save(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_encode(path.name, pixels))


def _pack(path: Path, name: str, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    method = ZIP_DEFLATED if name.endswith('.tif') else ZIP_STORED
    with ZipFile(path, 'a', method, compresslevel=1) as archive:
        archive.writestr(name, _encode(name, pixels))
