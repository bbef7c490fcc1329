"""A page of prepared samples with their labels drawn, read back from the stored files."""

from itertools import zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from mmringmo.files import atomic
from mmringmo.manifest import Manifest, Record, index_path, read_index
from mmringmo.rasters import read_image
from mmringmo.reports.draw import Colour, draw_boxes, draw_text, overlay_mask, to_display

CONTACT_SHEET = 'contact_sheet.jpg'
_CELL, _GAP, _COLUMNS, _ROWS = 256, 4, 6, 4
_PANELS = {'segment': 2, 'change': 3}  # cells per sample
_IGNORED = (128, 128, 128)


def write_contact_sheet(root: Path, manifest: Manifest) -> None:
    count = _COLUMNS * _ROWS // _PANELS.get(manifest.task, 1)
    picks = [
        [(split, record) for record in _spread(read_index(index_path(root, split)), count)]
        for split in manifest.splits
    ]
    chosen = [pick for turn in zip_longest(*picks) for pick in turn if pick][:count]
    chosen.sort(key=lambda pick: list(manifest.splits).index(pick[0]))
    cells = [cell for split, record in chosen for cell in _cells(root, manifest, split, record)]

    step = _CELL + _GAP
    key = _key(manifest)
    top = -(-len(cells) // _COLUMNS) * step
    sheet = np.full((top + -(-len(key) // _COLUMNS) * 18, _COLUMNS * step, 3), 255, np.uint8)
    for number, cell in enumerate(cells):
        y, x = (step * index for index in divmod(number, _COLUMNS))
        sheet[y : y + cell.shape[0], x : x + cell.shape[1]] = cell
    for number, (name, colour) in enumerate(key):
        row, column = divmod(number, _COLUMNS)
        slot = sheet[top + 18 * row :, step * column :][:18, :_CELL]
        slot[:] = draw_text(slot, name, colour=colour)
    with atomic(root / CONTACT_SHEET) as path:
        Image.fromarray(sheet).save(path, quality=90, subsampling=0)


def _key(manifest: Manifest) -> list[tuple[str, Colour]]:
    if manifest.task in ('pretrain', 'classify'):
        return []
    key: list[tuple[str, Colour]] = list(zip(manifest.classes, manifest.palette, strict=True))
    if manifest.task == 'change':
        return key[1:]
    if manifest.task == 'segment':
        return [*key[:60], ('clear: ignored, or scored in another tile', (255, 255, 255))]
    return [*key[:60], ('ignored: difficult, or mostly in another tile', _IGNORED)]


def _spread(records: list[Record], count: int) -> list[Record]:
    """Records from all over the split, with objects if any have them."""
    records = [record for record in records if record.get('boxes')] or records
    return [records[index] for index in np.random.RandomState(0).permutation(len(records))[:count]]


def _cells(root: Path, manifest: Manifest, split: str, record: Record) -> list[np.ndarray]:
    scale = _CELL / max(record['width'], record['height'])
    size = max(round(record['width'] * scale), 1), max(round(record['height'] * scale), 1)

    def load(key: str) -> np.ndarray:
        pixels = read_image(root / record[key])
        if key == 'mask':
            return np.array(Image.fromarray(pixels[..., 0]).resize(size, Image.Resampling.NEAREST))
        step = max(int(0.5 / scale), 1)
        picture = Image.fromarray(to_display(pixels[::step, ::step]))
        return np.array(picture.resize(size, Image.Resampling.BILINEAR))

    cells = [load(key) for key in ('image', 'image2') if key in record]
    if 'mask' in record:
        palette = [None, manifest.palette[1]] if manifest.task == 'change' else manifest.palette
        cells.append(overlay_mask(cells[-1], load('mask'), palette, 0.6))
    if record.get('boxes'):
        objects = zip(record['labels'], record['ignore'], strict=True)
        colours = [_IGNORED if ignore else manifest.palette[label] for label, ignore in objects]
        cells[0] = draw_boxes(cells[0], np.array(record['boxes']) * scale, colours)
    caption = manifest.classes[record['label']] if 'label' in record else record['scene'][-36:]
    cells[0] = draw_text(cells[0], f'{split}: {caption}')
    return cells
