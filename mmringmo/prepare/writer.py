"""Writing one scene: its tiles, their masks and their records. All kinds share this."""

import hashlib
import re
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from mmringmo.manifest import IGNORE, Bands, Record
from mmringmo.prepare.bands import Header, gap_value, read_window, windows
from mmringmo.prepare.boxes import sound_boxes, tile_boxes
from mmringmo.prepare.scenes import Scene
from mmringmo.rasters import open_raster, reading, write_tiff
from mmringmo.tiling import Tile, tile_grid

Layers = tuple[np.ndarray, np.ndarray | None]  # pixels, and where they are missing


@dataclass(frozen=True)
class Plan:
    task: str
    classes: Sequence[str]
    bands: Bands
    tile: int
    overlap: int
    scored: Sequence[str]  # the splits whose every pixel must count once


@dataclass
class Written:
    records: list[Record] = field(default_factory=list)
    whole: Record | None = None  # a detection scene's objects before tiling
    counts: list[int] = field(default_factory=list)  # by class, before tiling
    findings: list[tuple[str, str, int]] = field(default_factory=list)  # outcome, reason, count

    def files(self) -> list[str]:
        return [r[key] for r in self.records for key in ('image', 'image2', 'mask') if key in r]


def write_scene(scene: Scene, headers: Sequence[Header], plan: Plan, out: Path) -> Written:
    width, height = headers[0].width, headers[0].height
    tiles = tile_grid(width, height, plan.tile, plan.overlap)
    written = Written(counts=[0] * len(plan.classes))
    extras: list[Record] = [{} for _ in tiles]
    if scene.label is not None:
        extras[0]['label'] = scene.label
        written.counts[scene.label] = 1
    if scene.objects:
        boxes, findings = sound_boxes(scene.objects, plan.classes, width, height)
        per_tile, too_large = tile_boxes(boxes, tiles)
        reason = 'objects too large for the tiles, trained on in part (see --tile, --overlap)'
        written.findings = [(*key, count) for key, count in findings.items()]
        written.findings.append(('kept', reason, too_large))
        written.counts = np.bincount(boxes.labels, minlength=len(plan.classes)).tolist()
        written.whole = {'scene': scene.id, 'name': scene.image.stem}
        written.whole |= {'width': width, 'height': height, **boxes.record()}
        extras = [tile.record() for tile in per_tile]

    name = f'{scene.split}/{_file_name(scene)}'
    dropped: Counter[str] = Counter()
    with closing(_cut(scene, headers, tiles, plan, written)) as pieces:
        for tile, extra, (images, mask) in zip(tiles, extras, pieces, strict=True):
            if mask is not None and scene.split in plan.scored and len(tiles) > 1:
                core, mask = mask[tile.core], np.full_like(mask, IGNORE)
                mask[tile.core] = core
            missing = images[0][1]
            if plan.task == 'pretrain' and missing is not None and missing.all():
                dropped['tiles that hold nothing but missing data'] += 1
                continue
            if mask is not None and mask.min() == IGNORE:
                dropped['tiles without a labelled pixel'] += 1
                continue

            stem = f'{name}_{tile.x}_{tile.y}' if len(tiles) > 1 else name
            record: Record = {}
            for header, layers, date in zip(headers, images, ('', '2'), strict=False):
                path = f'images{date}/{stem}'
                record[f'image{date}'] = _store(out, path, header, layers, plan.bands)
            if mask is not None:
                record['mask'] = f'masks/{stem}.png'
                picture = Image.fromarray(np.ascontiguousarray(mask))  # Pillow's own copy is slow
                picture.save(_new(out / record['mask']), compress_level=1)
            record |= {'width': tile.width, 'height': tile.height, 'scene': scene.id}
            written.records.append({**record, 'offset': [tile.x, tile.y], **extra})
    written.findings += [('dropped', reason, count) for reason, count in dropped.items()]
    return written


def _cut(
    scene: Scene, headers: Sequence[Header], tiles: Sequence[Tile], plan: Plan, written: Written
) -> Generator[tuple[list[Layers], np.ndarray | None], None, None]:
    """Each tile's images and mask. Only one row of tiles is in memory; no row is decoded twice."""
    width, tile_height = headers[0].width, tiles[0].height
    shape = (tile_height, width)
    strips = [np.empty((*shape, plan.bands.count), plan.bands.dtype) for _ in headers]
    gaps = [np.zeros(shape, bool) for _ in headers]
    mask = np.empty(shape, np.uint8) if scene.legend else None
    histogram, absent, end = np.zeros(256, int), 0, 0

    with ExitStack() as stack:
        rasters = [stack.enter_context(open_raster(h.file.raster_path)) for h in headers]
        if scene.legend and scene.label_file:
            mask_raster = stack.enter_context(open_raster(scene.label_file.raster_path))
        for top, row in groupby(tiles, lambda tile: tile.y):
            if shared := max(end - top, 0):
                for layer in (*strips, *gaps, *([] if mask is None else [mask])):
                    layer[:shared] = layer[-shared:]
            for window in windows(headers[0], end, top + tile_height):
                rows = slice(window.row_off - top, window.row_off - top + window.height)
                for raster, header, strip, gap in zip(rasters, headers, strips, gaps, strict=True):
                    with reading(header.file):
                        strip[rows], missing = read_window(raster, header, window)
                    gap[rows] = False if missing is None else missing
                    absent += 0 if missing is None else int(missing.sum())
                if mask is not None and scene.legend:
                    with reading(scene.label_file):
                        fresh = scene.legend.read(mask_raster, window, scene.label_file)
                    for gap in gaps if absent else ():
                        fresh[gap[rows]] = IGNORE
                    histogram += Image.fromarray(fresh).histogram()
                    if len(scene.legend.classes) > len(plan.classes):  # see `change_legend`
                        fresh[fresh == 2] = 1
                    mask[rows] = fresh
            end = top + tile_height
            for tile in row:
                part = np.s_[:, tile.x : tile.x + tile.width]
                layers = zip(strips, gaps, strict=True)
                images = [(strip[part], gap[part] if absent else None) for strip, gap in layers]
                yield images, None if mask is None else mask[part]

    if scene.legend:
        written.counts = histogram[: len(scene.legend.classes)].tolist()
    written.findings.append(('kept', 'pixels without data', absent))


def _store(out: Path, stem: str, header: Header, layers: Layers, bands: Bands) -> str:
    """Copy the source's bytes if they hold just these pixels; having decoded, they are sound."""
    pixels, missing = layers
    filled = missing is not None and bands.dtype != 'uint8' and missing.any()
    if filled:
        pixels = pixels.copy()
        pixels[missing] = gap_value(bands)
    whole = pixels.shape == (header.height, header.width, len(header.bands))
    if whole and header.copy_as and not filled:
        _new(out / (stem + header.copy_as)).write_bytes(header.file.read_bytes())
        return stem + header.copy_as
    write_tiff(_new(out / f'{stem}.tif'), pixels)
    return f'{stem}.tif'


def _file_name(scene: Scene) -> str:
    """Readable, valid on any file system, and different for every scene."""
    readable = re.sub(r'[^A-Za-z0-9_-]+', '_', scene.image.stem)[:60]
    return f'{readable}-{hashlib.sha256(ascii(scene.id).encode()).hexdigest()[:12]}'


def _new(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
