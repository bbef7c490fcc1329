"""What the values or colours of a mask mean, as look-up tables."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageColor
from rasterio import DatasetReader
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from mmringmo.errors import UserError
from mmringmo.manifest import IGNORE
from mmringmo.names import name_key
from mmringmo.prepare.classes import ClassIndex
from mmringmo.prepare.options import Options

CHANGE = ['unchanged', 'changed']
_STRAY = 254
Value = int | tuple[int, ...]


class Legend:
    """Maps mask values to class indices.

    Args:
        meanings: For each class in order, and for 'ignore': a value, a colour (`[r, g, b]` or
            '#rrggbb'), or a list of these.
        threshold: Round each channel to 0 or 255 first, for masks that were saved with loss.
        as_shown: Read a palette mask by its colours, even if the legend has only values.
        advice: What to do about a value that is not in the legend.
    """

    def __init__(
        self,
        meanings: Mapping[str, Any],
        *,
        threshold: bool = False,
        as_shown: bool = False,
        advice: str = 'the file is damaged: fetch it again, or leave it out with --exclude',
    ) -> None:
        self.threshold, self.advice = threshold, advice
        self.classes = ClassIndex([n for n in meanings if name_key(n) != 'ignore']).classes
        if not 2 <= len(self.classes) <= _STRAY:
            raise UserError(
                f'masks need 2 to {_STRAY} classes, background included, not {self.classes}'
            )
        self.labels: dict[Value, int] = {}
        for name, meaning in meanings.items():
            label = self.classes.index(name) if name in self.classes else IGNORE
            for value in _values(meaning, name):
                if self.labels.setdefault(value, label) != label:
                    raise UserError(f'the legend gives {value} to {name!r} and to another class')
        colours = {n: list(v) for v, n in reversed(self.labels.items()) if isinstance(v, tuple)}
        self.in_colour = as_shown or bool(colours)
        complete = all(label in colours for label in range(len(self.classes)))
        self.palette = [colours[label] for label in range(len(self.classes))] if complete else []

    def __repr__(self) -> str:
        return f'Legend({self.classes}, {self.labels}, {self.threshold})'

    def read(self, raster: DatasetReader, window: Window, file: object) -> np.ndarray:
        """The class indices of a window of a mask."""
        if raster.count >= 3:
            if raster.dtypes[0] != 'uint8':
                raise UserError(f'{file} is a {raster.dtypes[0]} colour mask: save it as 8-bit')
            values = np.zeros((window.height, window.width, 4), np.uint8)
            raster.read([1, 2, 3], window=window, out=values.transpose(2, 0, 1)[:3])
            mask = self._colour_table.take(values.view('<u4')[..., 0])
            values = values[..., :3]
        else:
            values = raster.read(1, window=window)
            if raster.colorinterp[0] == ColorInterp.palette and self.in_colour:
                colours = np.array([rgba[:3] for rgba in raster.colormap(1).values()])
                table = [self._label(tuple(colour)) for colour in colours.tolist()]
                mask = np.array(table, np.uint8).take(values)
                values = colours[values] if (mask == _STRAY).any() else values
            elif values.dtype == np.uint8:
                mask = self._grey_table.take(values)
            else:
                found, inverse = np.unique(values, return_inverse=True)
                table = [IGNORE if np.isnan(v) else self._label(v) for v in found.tolist()]
                mask = np.array(table, np.uint8)[inverse].reshape(values.shape)

        if (stray := mask == _STRAY).any():
            y, x = np.unravel_index(stray.argmax(), stray.shape)
            raise UserError(
                f'{file} has {values[y, x].tolist()} at x={x}, y={y + window.row_off}, '
                f'which is no class: {self.advice}'
            )
        return mask

    def _label(self, value: Any) -> int:
        """A grey colour and its single value are the same thing."""
        if not isinstance(value, tuple):
            return self.labels.get(value, self.labels.get((value,) * 3, _STRAY))
        grey = self.labels.get(value[0], _STRAY) if len(set(value)) == 1 else _STRAY
        return self.labels.get(value, grey)

    @cached_property
    def _grey_table(self) -> np.ndarray:
        return np.array([self._label(value) for value in range(256)], np.uint8)

    @cached_property
    def _colour_table(self) -> np.ndarray:
        """Indexed by red + 256 green + 65536 blue."""
        table = np.full((256, 256, 256), IGNORE if self.threshold else _STRAY, np.uint8)
        if not self.threshold:
            table[np.diag_indices(256, 3)] = self._grey_table
        for colour, label in self.labels.items():
            if isinstance(colour, tuple):
                halves = tuple(slice(128, None) if value else slice(128) for value in colour)
                table[(halves if self.threshold else colour)[::-1]] = label
        return table.ravel()


def chosen_legend(options: Options) -> Legend | None:
    if options.legend is not None and options.classes:
        raise UserError('--legend names the classes: leave out --classes')
    if options.classes:
        ClassIndex(options.classes)
        meanings = {'ignore': IGNORE} | {name: i for i, name in enumerate(options.classes)}
        advice = (
            f'--classes stands for the values 0 to {len(options.classes) - 1} and {IGNORE} is '
            'ignored; other values and colours need --legend'
        )
        return Legend(meanings, advice=advice)
    if options.legend is None:
        return None
    advice = 'add it to --legend, under a class or under "ignore"'
    if isinstance(options.legend, Mapping):
        return Legend(options.legend, advice=advice)
    try:
        content = json.loads(
            Path(options.legend).read_bytes(), object_pairs_hook=_unique, parse_float=_whole
        )
        if not isinstance(content, dict):
            raise ValueError('it holds no object')
        return Legend(content, advice=advice)
    except (OSError, ValueError) as error:
        raise UserError(
            f'{options.legend} is no legend ({error}): write JSON such as '
            '{"water": [0, 0, 255], "land": "#c8b464", "ignore": [0, 0, 0]}'
        ) from error


def change_legend(options: Options) -> Legend:
    """Without `--legend`, change is 1 or 255. They are counted apart, as only one may occur."""
    if not (legend := chosen_legend(options)):
        meanings = {'unchanged': 0, 'changed': 1, 'changed, as 255': range(128, 256)}
        advice = 'say what it means with --legend, as in {"unchanged": 0, "changed": [1, 2]}'
        return Legend(meanings, as_shown=True, advice=advice)
    if legend.classes != CHANGE:
        raise UserError(
            f'--legend must name "unchanged", then "changed", not {", ".join(legend.classes)}'
        )
    return legend


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError('it has one name twice')
    return dict(pairs)


def _whole(text: str) -> float:
    return int(value) if (value := float(text)).is_integer() else value


def _values(meaning: Any, name: str) -> list[Value]:
    if type(meaning) is int:
        return [meaning]
    if isinstance(meaning, str) and meaning.strip().startswith('#'):
        return [ImageColor.getrgb(meaning.strip())[:3]]
    if isinstance(meaning, list | tuple | range) and meaning:
        if len(meaning) != 3 or not all(type(item) is int for item in meaning):
            return [value for item in meaning for value in _values(item, name)]
        if all(0 <= item <= 255 for item in meaning):
            return [tuple(meaning)]
    raise UserError(f'{name!r} has {meaning!r:.80}, which is neither a value nor a colour')
