"""A picture of test images with their labels and predictions: a column for each image."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from mmringmo.evaluation.boxes import corners_of
from mmringmo.files import StrPath, atomic
from mmringmo.manifest import Manifest, Record
from mmringmo.rasters import read_image
from mmringmo.reports.draw import default_palette, draw_boxes, draw_text, overlay_mask, to_display

SIDE = 256  # the longer side of each view
MIN_SCORE = 0.3  # of a box that is drawn
Views = list[np.ndarray]


def _fit(pixels: np.ndarray, resample: int = Image.Resampling.BILINEAR) -> np.ndarray:
    height, width = pixels.shape[:2]
    size = [max(1, round(side * SIDE / max(height, width))) for side in (width, height)]
    return np.asarray(Image.fromarray(pixels).resize((size[0], size[1]), resample))


def _photo(path: str) -> np.ndarray:
    return _fit(to_display(read_image(path)))


def _captioned(views: dict[str, np.ndarray]) -> Views:
    return [draw_text(view, caption) for caption, view in views.items()]


def _reconstruction(sample: Record, output: Any, manifest: Manifest) -> Views:
    names = ('original', 'corrupted', 'reconstructed')
    bands = manifest.bands
    # Side by side, so that all three get the same display stretch.
    pixels = np.hstack([output.get(name).permute(1, 2, 0).cpu().numpy() for name in names])
    pixels = pixels * bands.std + bands.mean
    if bands.dtype == 'uint8':
        pixels = pixels.clip(0, 255).round().astype(np.uint8)
    return _captioned(dict(zip(names, map(_fit, np.hsplit(to_display(pixels), 3)), strict=True)))


def _classes(sample: Record, output: Any, manifest: Manifest) -> Views:
    true, predicted = (manifest.classes[int(i)] for i in (sample['gt_label'], output.pred_label))
    view = draw_text(_photo(sample['img_path']), f'label: {true}')
    colour = (0, 110, 40) if true == predicted else (190, 0, 0)
    return [draw_text(view, f'predicted: {predicted}', (0, 14), colour)]


def _boxes(sample: Record, output: Any, manifest: Manifest) -> Views:
    photo, scale = _photo(sample['img_path']), SIDE / max(sample['width'], sample['height'])
    palette = manifest.palette or default_palette(len(manifest.classes))

    def drawn(boxes: Any, labels: list[int]) -> np.ndarray:
        names = [manifest.classes[i] for i in labels] if len(labels) <= 8 else None
        return draw_boxes(photo, np.multiply(boxes, scale), [palette[i] for i in labels], names)

    true = sample['instances']
    found = output.pred_instances[output.pred_instances.scores >= MIN_SCORE]
    corners = corners_of(found.bboxes.cpu().numpy())
    return _captioned(
        {
            'label': drawn([o['bbox'] for o in true], [o['bbox_label'] for o in true]),
            'predicted': drawn(corners.reshape(-1, 8), found.labels.tolist()),
        }
    )


def _masks(sample: Record, output: Any, manifest: Manifest) -> Views:
    dates = [_photo(sample[key]) for key in ('img_path', 'img_path2') if key in sample]
    palette = manifest.palette or default_palette(len(manifest.classes))

    def drawn(mask: np.ndarray) -> np.ndarray:
        labels = _fit(mask.astype(np.uint8), Image.Resampling.NEAREST)
        return overlay_mask(dates[-1], labels, palette, opacity=0.8)

    captions = ['image'] if len(dates) == 1 else ['before', 'after']
    return _captioned(
        {
            **dict(zip(captions, dates, strict=True)),
            'label': drawn(read_image(sample['seg_map_path'])[..., 0]),
            'predicted': drawn(output.pred_sem_seg.data[0].cpu().numpy()),
        }
    )


VIEWS: dict[str, Callable[[Record, Any, Manifest], Views]] = {
    'pretrain': _reconstruction,
    'classify': _classes,
    'detect': _boxes,
    'detect-rotated': _boxes,
    'segment': _masks,
    'change': _masks,
}


def save_views(columns: list[Views], path: StrPath) -> None:
    pitch = SIDE + 4
    sheet = Image.new('RGB', (len(columns) * pitch - 4, len(columns[0]) * pitch - 4), 'white')
    for x, column in enumerate(columns):
        for y, view in enumerate(column):
            sheet.paste(Image.fromarray(view), (x * pitch, y * pitch))
    with atomic(path) as partial:
        sheet.save(partial, quality=90)
