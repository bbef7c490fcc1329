"""Whether a file's bands and values are those that a model was trained on."""

from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from mmringmo.deploy.card import Card
from mmringmo.errors import UserError
from mmringmo.prepare.bands import (
    RGB,
    Header,
    doubtful_alpha,
    looks_like_data,
    read_header,
    read_window,
    windows,
)
from mmringmo.prepare.folder import is_prepared
from mmringmo.prepare.source import File
from mmringmo.rasters import open_raster
from mmringmo.scenes.options import Options

# Sensors' ranges differ by more, as 12 bits do from 8 or 16. Light and land cover vary by less.
MAX_LEVEL_RATIO = 8
_SAMPLES, _SAMPLE_SIDE = 4, 128  # windows along each side, and their size


def fitted_header(file: File, card: Card, options: Options) -> Header:
    """The header with the bands that go to the model. Anything ambiguous is a `UserError`."""
    header = _with_alpha(_with_bands(file, card, options), options)
    if not options.rescales:
        _check_range(header, card)
    return header


def _with_bands(file: File, card: Card, options: Options) -> Header:
    count, chosen = card.bands.count, card.chosen_bands
    if options.bands:
        if len(options.bands) != count:
            raise UserError(f'--bands names {len(options.bands)}, and the model takes {count}')
        return read_header(file, options.bands)

    header = read_header(file)
    if chosen and any(map(is_prepared, Path(file.location).absolute().parents[2:3])):
        chosen = None  # a prepared tile holds just those
    if isinstance(chosen, list):
        if header.count in card.source_bands or list(header.bands) == chosen:
            return read_header(file, chosen)
        raise UserError(
            f'{file} has {header.count} band(s), and the model was trained on bands '
            f'{_listed(chosen)} of other files: name the same ones here, as in --bands '
            f'{_listed(chosen if max(chosen) <= header.count else _first(count, header.count))}'
        )
    # Potsdam's false colours are marked as red, green and blue, so only the name tells.
    if chosen == 'irrg' and 'irrg' not in file.stem.casefold():
        raise UserError(
            f'the model takes near-infrared, red and green, and {file} does not say that it holds '
            'those: name them with --bands, as in --bands 1,2,3'
        )
    if len(header.bands) != count:
        meaning = ' (red, green and blue, for photos)' * (count == 3)
        with open_raster(file.raster_path) as raster:
            marked = [raster.colorinterp.index(c) + 1 for c in RGB if c in raster.colorinterp]
        example = marked if len(marked) == count == 3 else _first(count, header.count)
        raise UserError(
            f'{file} has {len(header.bands)} band(s), and the model takes {count}{meaning}: name '
            f'them in its order, as in --bands {_listed(example)}'
        )
    return header


def _with_alpha(header: Header, options: Options) -> Header:
    """Whichever bands are chosen, a true alpha band is the mask. That is decided once a file."""
    with open_raster(header.file.raster_path) as raster:
        if ColorInterp.alpha not in raster.colorinterp:
            return header
        band = raster.colorinterp.index(ColorInterp.alpha) + 1
        places = _spread(header) if raster.driver == 'GTiff' else [Window(0, 0, 1, 1)]
        alpha = np.concatenate([raster.read(band, window=window).ravel() for window in places])
        is_data = looks_like_data(raster, alpha)
    if is_data and header.alpha:
        raise doubtful_alpha(header)
    if band not in header.bands:
        return header if is_data else replace(header, alpha=band, alpha_is_sure=True)
    if not is_data and not options.bands:
        raise UserError(
            f'the model takes band {band} as data, but in {header.file} that is transparency: name '
            'the right bands with --bands'
        )
    return header


def _first(count: int, available: int) -> list[int]:
    return [min(band, available) for band in range(1, count + 1)]


def _listed(bands: list[int]) -> str:
    return ','.join(map(str, bands))


def _check_range(header: Header, card: Card) -> None:
    bands = card.bands
    if header.dtype == bands.dtype == 'uint8':
        return
    values = _sample(header)
    trained = float(np.sqrt(np.mean(np.square(bands.mean) + np.square(bands.std))))
    level = float(np.sqrt(np.mean(np.square(values)))) if values.size else 0
    if 'uint8' not in (header.dtype, bands.dtype) and (
        not level or 1 / MAX_LEVEL_RATIO < level / trained < MAX_LEVEL_RATIO
    ):
        return
    span = f' from about {values.min():.5g} to {values.max():.5g}' if values.size else ''
    expected = '0 to 255' if bands.dtype == 'uint8' else f'a mean of {np.mean(bands.mean):.5g}'
    raise UserError(
        f'{header.file} holds {header.dtype} values{span}, and the model was trained on '
        f'{bands.dtype} with {expected}: give --scale (and --offset) to convert them, as in '
        f'--scale {trained / (level or trained):.3g}, or --scale 1 if they fit as they are'
    )


def _spread(header: Header) -> list[Window]:
    """A few small windows from all over the image."""
    width, height = min(header.width, _SAMPLE_SIDE), min(header.height, _SAMPLE_SIDE)
    ys, xs = (
        np.unique(np.linspace(0, spare, 2 * _SAMPLES + 1)[1::2].astype(int))
        for spare in (header.height - height, header.width - width)
    )
    return [Window(x, y, width, height) for y, x in product(ys, xs)]


def _sample(header: Header) -> np.ndarray:
    """The values in those windows or, if they are empty, in the first rows that are not. Zeros
    are left out, since they often fill a scene's margins without being declared."""

    def values(window: Window) -> np.ndarray:
        pixels, missing = read_window(raster, header, window)
        kept = pixels.any(2) if missing is None else pixels.any(2) & ~missing
        return pixels[kept].ravel().astype(np.float64)

    with open_raster(header.file.raster_path) as raster:
        spread = np.concatenate([values(window) for window in _spread(header)])
        parts = chain([spread], map(values, windows(header, 0, header.height)))
        return next((part for part in parts if part.size), spread)
