"""A small picture of a scene, gathered from its tiles as they pass."""

from pathlib import Path

import numpy as np
from PIL import Image

from mmringmo.deploy.card import Card
from mmringmo.reports.draw import draw_text, overlay_mask, to_display
from mmringmo.scenes.grid import Grid

SIDE = 1024
_ENTRY = 14, 128  # the height and width of a class in the legend
_MAX_ENTRIES = 40


class Thumbnail:
    """Every `step`-th row and column of a scene."""

    def __init__(self, grid: Grid, fill: np.ndarray) -> None:
        """`fill` is one pixel, of the type and the bands that will be pasted."""
        self.step = -(-max(grid.width, grid.height) // SIDE)
        shape = -(-grid.height // self.step), -(-grid.width // self.step), *fill.shape
        self.pixels = np.full(shape, fill)

    def paste(self, pixels: np.ndarray, x: int, y: int) -> None:
        step = self.step
        pixels = pixels[-y % step :: step, -x % step :: step]
        top, left = -(-y // step), -(-x // step)
        self.pixels[top : top + len(pixels), left : left + pixels.shape[1]] = pixels

    def picture(self) -> np.ndarray:
        return to_display(self.pixels)


def with_labels(picture: np.ndarray, labels: np.ndarray, card: Card) -> np.ndarray:
    """Tinted by class, above a legend of the classes that it shows."""
    counts = np.bincount(labels.ravel())[: len(card.classes)]
    shown = [k for k in np.flatnonzero(counts).tolist() if k != card.kind.background]
    palette = [colour if k in shown else None for k, colour in enumerate(card.palette)]
    height, width = _ENTRY
    columns = max(picture.shape[1] // width, 1)
    shown = shown[:_MAX_ENTRIES]
    legend = np.zeros((-(-len(shown) // columns) * height, picture.shape[1], 3), np.uint8)
    for place, label in enumerate(shown):
        row, column = divmod(place, columns)
        entry = legend[row * height : (row + 1) * height, column * width : (column + 1) * width]
        entry[:] = card.palette[label]
        entry[:] = draw_text(entry.copy(), card.classes[label], colour=card.palette[label])
    return np.vstack([overlay_mask(picture, labels, palette), legend])


def save_picture(picture: np.ndarray, path: Path) -> None:
    Image.fromarray(picture).save(path, 'PNG', compress_level=1)
