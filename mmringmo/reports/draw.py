"""Pictures of imagery and labels. Each function takes and returns (H, W, 3) 8-bit RGB arrays."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = Sequence[int]

_FONT = ImageFont.load_default(11)
_COLOURS = [
    (68, 119, 170),
    (238, 102, 119),
    (34, 200, 81),
    (255, 221, 68),
    (102, 224, 238),
    (200, 51, 200),
    (255, 127, 14),
    (240, 240, 240),
]


def default_palette(count: int) -> list[list[int]]:
    """A colour for each of `count` classes."""
    spread = (colorsys.hsv_to_rgb(i * 0.618 % 1, 0.9 - i % 3 / 4, 1) for i in range(count))
    colours = [*_COLOURS, *([round(255 * value) for value in rgb] for rgb in spread)]
    return [list(colour) for colour in colours[:count]]


def to_display(pixels: np.ndarray) -> np.ndarray:
    """The first three bands, or else the first as grey; stretched unless they are 8-bit."""
    pixels = np.atleast_3d(pixels)
    pixels = pixels[..., [0, 1, 2] if pixels.shape[2] >= 3 else [0, 0, 0]]
    if pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    valid = np.isfinite(pixels).all(axis=2)
    if not valid.any():
        return np.zeros(pixels.shape, np.uint8)
    low, high = np.percentile(pixels[valid], [2, 98], axis=0)
    scaled = (pixels - low) / np.where(high > low, high - low, 1)
    return (np.nan_to_num(scaled).clip(0, 1) * 255).round().astype(np.uint8, order='C')


def overlay_mask(
    image: np.ndarray, mask: np.ndarray, palette: Sequence[Colour | None], opacity: float = 0.5
) -> np.ndarray:
    """Tint each pixel with its class's colour. Ignored pixels and a colour of None stay clear."""
    table = np.zeros((len(palette) + 1, 4), np.float32)
    for label, colour in enumerate(palette):
        if colour is not None:
            table[label] = (*colour, opacity)
    tint = table.take(mask, 0, mode='clip')
    return (image + tint[..., 3:] * (tint[..., :3] - image)).round().astype(np.uint8)


def draw_boxes(
    image: np.ndarray,
    boxes: Sequence[Sequence[float]] | np.ndarray,
    colours: Sequence[Colour],
    names: Sequence[str] | None = None,
    width: int = 2,
) -> np.ndarray:
    """Outline boxes (x1 y1 x2 y2) or polygons (x1 y1 ... x4 y4), each with its colour and name."""
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    outlines = []
    for box, colour in zip(boxes, colours, strict=True):
        values = np.asarray(box, float)
        corners = (values[[0, 1, 2, 1, 2, 3, 0, 3]] if len(values) == 4 else values).reshape(-1, 2)
        pen.line([tuple(point) for point in (*corners, corners[0])], tuple(colour), width)
        outlines.append(corners)
    for corners, colour, name in zip(outlines, colours, names or (), strict=False):
        if name:
            x, y = corners.min(axis=0)
            _write(pen, picture.size, (x, y - 14), name, colour)
    return np.array(picture)


def draw_text(
    image: np.ndarray, text: str, at: tuple[float, float] = (0, 0), colour: Colour = (0, 0, 0)
) -> np.ndarray:
    """Write one line on a patch of `colour`."""
    picture = Image.fromarray(image)
    _write(ImageDraw.Draw(picture), picture.size, at, text, colour)
    return np.array(picture)


def _write(
    pen: ImageDraw.ImageDraw,
    size: tuple[int, int],
    at: tuple[float, float],
    text: str,
    colour: Colour,
) -> None:
    text = ' '.join(text.split())[:80]
    length = pen.textlength(text, _FONT) + 4
    x, y = max(min(at[0], size[0] - length), 0), max(min(at[1], size[1] - 14), 0)
    pen.rectangle((x, y, x + length, y + 13), tuple(colour))
    is_light = np.dot(colour, (0.3, 0.59, 0.11)) > 128
    pen.text((x + 2, y), text, 'black' if is_light else 'white', _FONT)
