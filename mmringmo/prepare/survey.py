"""What can be checked from the files' headers, before anything is written."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmringmo.errors import UserError
from mmringmo.prepare.bands import Header, read_header
from mmringmo.prepare.scenes import Scene
from mmringmo.rasters import open_raster

MAX_STRIP_BYTES = 2**30  # of one image's row of tiles


@dataclass
class Survey:
    headers: list[Header]
    digest: str | None = None  # of the file of a scene with a class
    misfit: str | None = None  # how the size in a label file differs from the image's


def survey_scene(scene: Scene, bands: Sequence[int] | None, tile: int) -> Survey:
    survey = Survey([read_header(file, bands) for file in scene.images])
    first, last = survey.headers[0], survey.headers[-1]
    size = (first.width, first.height)

    rows = min(tile or first.height, first.height)
    strip = rows * first.width * len(first.bands) * np.dtype(first.dtype).itemsize
    if strip > MAX_STRIP_BYTES:
        raise UserError(
            f'{scene.image} is {size[0]} x {size[1]} px, and {rows} rows of it take more than the '
            f'limit of {MAX_STRIP_BYTES >> 30} GiB: cut it up, or pass a smaller --tile'
        )

    def misfit(file: object, other: tuple[float, float]) -> str | None:
        if other == size:
            return None
        return (
            f'{file} is for {other[0]:g} x {other[1]:g} px, but {scene.image} has '
            f'{size[0]} x {size[1]}: make their sizes agree, or leave it out with --exclude'
        )

    fault = misfit(last.file, (last.width, last.height))
    if scene.legend and scene.label_file:
        with open_raster(scene.label_file.raster_path) as mask:
            fault = fault or misfit(scene.label_file, (mask.width, mask.height))
    if fault:
        raise UserError(fault)
    if scene.objects and scene.objects.size:
        survey.misfit = misfit(scene.label_file, scene.objects.size)
    if scene.label is not None:
        survey.digest = hashlib.sha256(scene.image.read_bytes()).hexdigest()[:32]
    return survey
