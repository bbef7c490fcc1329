"""Which bands of each image are stored, and how they are scaled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from rasterio import DatasetReader
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from mmringmo.errors import UserError
from mmringmo.manifest import Bands
from mmringmo.prepare.source import File
from mmringmo.rasters import open_raster, read_palette, read_pixels

RGB = [ColorInterp.red, ColorInterp.green, ColorInterp.blue]
_PORTABLE = {'PNG': '.png', 'JPEG': '.jpg', 'GTiff': '.tif', 'BMP': '.bmp', 'WEBP': '.webp'}


@dataclass(frozen=True)
class Header:
    file: File
    width: int
    height: int
    dtype: str
    count: int  # of the file's bands
    bands: tuple[int, ...]  # those to store, counted from 1
    alpha: int | None
    nodata: tuple[float, ...]  # of each of `bands`, or none
    masked: bool  # whether the file holds a mask besides its bands
    palette: bool
    copy_as: str | None  # the suffix for a copy of the file, if that holds just `bands`
    alpha_is_sure: bool = False


def read_header(file: File, chosen: Sequence[int] | None = None) -> Header:
    """Unless bands are chosen, all but alpha are stored, with red, green and blue in that order."""
    with open_raster(file.raster_path) as raster:
        roles = dict(enumerate(raster.colorinterp, 1))
        if not roles or not raster.dtypes[0].startswith(('uint', 'int', 'float')):
            raise UserError(f'{file} holds {raster.dtypes} values: convert them to real numbers')
        if palette := roles[1] == ColorInterp.palette:
            roles = dict(enumerate(RGB, 1))
        alpha = next((band for band, role in roles.items() if role == ColorInterp.alpha), None)
        bands = [band for band in roles if band != alpha]
        if len(bands) == 3 and {roles[band] for band in bands} == set(RGB):
            bands.sort(key=lambda band: RGB.index(roles[band]))
        if chosen and max(chosen) <= len(roles):
            bands, alpha = list(chosen), None
        elif chosen and (len(bands), len(chosen), raster.dtypes[0]) != (1, 3, 'uint8'):
            raise UserError(f'{file} has no band {max(chosen)}: it has {len(roles)} (see --bands)')
        whole = bands == list(raster.indexes) and not palette
        stored = [1] if palette else bands
        if len(types := {raster.dtypes[band - 1] for band in stored}) > 1:
            raise UserError(f'{file} has bands of {sorted(types)}: convert them to one type')
        nodata = tuple(raster.nodatavals[band - 1] for band in stored)
        return Header(
            file,
            raster.width,
            raster.height,
            'uint8' if palette else types.pop(),
            len(roles),
            tuple(bands),
            alpha,
            () if None in nodata else nodata,
            raster.mask_flag_enums[0] == [MaskFlags.per_dataset],
            palette,
            _PORTABLE.get(raster.driver) if whole else None,
        )


def common_bands(headers: Iterable[Header]) -> tuple[int, str]:
    """The count and type of the stored bands. Grey photos among colour ones are expanded."""
    examples = {(len(header.bands), header.dtype): header.file for header in headers}
    if (3, 'uint8') in examples:
        examples.pop((1, 'uint8'), None)
    if len(examples) > 1:
        (first, file), (second, other) = list(examples.items())[:2]
        remedy = 'choose common ones, as in --bands 1,2,3'
        raise UserError(
            f'{file} has {first[0]} bands of {first[1]}, but {other} has {second[0]} of '
            f'{second[1]}: {remedy if first[1] == second[1] else "convert them to one type"}'
        )
    return next(iter(examples))


def read_window(
    raster: DatasetReader, header: Header, window: Window
) -> tuple[np.ndarray, np.ndarray | None]:
    """The pixels to store and, if there are any, where they are missing or masked out."""
    if header.palette:
        rgba = read_palette(raster, window)
        clear = rgba[..., 3] == 0
        return rgba[..., np.subtract(header.bands, 1)], clear if clear.any() else None
    pixels, gaps = read_pixels(raster, window, header.bands), []
    if header.alpha:
        alpha = raster.read(header.alpha, window=window)
        gaps.append(alpha == 0)
        if not header.alpha_is_sure and looks_like_data(raster, alpha):
            raise doubtful_alpha(header)
    if header.masked:
        gaps.append(raster.read_masks(1, window=window) == 0)
    is_nodata = [pixels[..., i] == value for i, value in enumerate(header.nodata)]
    if pixels.dtype.kind == 'f':
        # A float band's own gap is far from any value, so it must not reach the network either.
        gaps.append(~np.isfinite(pixels).all(axis=2))
        gaps += [band for band, value in zip(is_nodata, header.nodata, strict=True) if value]
    if is_nodata:
        gaps.append(np.logical_and.reduce(is_nodata))
    missing = np.logical_or.reduce(gaps)
    return pixels, missing if missing.any() else None


def looks_like_data(raster: DatasetReader, alpha: np.ndarray) -> bool:
    """GDAL marks any fourth 8-bit band as alpha unless told otherwise, near-infrared too."""
    return raster.driver == 'GTiff' and np.mean((alpha > 0) & (alpha < alpha.max())) > 0.5


def doubtful_alpha(header: Header) -> UserError:
    colours = ','.join(map(str, header.bands))
    return UserError(
        f'{header.file} marks band {header.alpha} as alpha, but it looks like data: pass '
        f'--bands {colours},{header.alpha} to keep it, or --bands {colours} to drop it'
    )


def gap_value(bands: Bands) -> np.ndarray:
    """What the network sees for a missing pixel: the mean. An 8-bit gap is left as it is, or is
    black, which is a colour that the network meets anyway."""
    mean = np.array(bands.mean) * (bands.dtype != 'uint8')
    return mean if np.dtype(bands.dtype).kind == 'f' else mean.round()


def windows(header: Header, start: int, stop: int) -> list[Window]:
    """Rows `start` to `stop` in pieces of about a megapixel, which keeps temporaries small."""
    step = max(2**20 // header.width, 1)
    return [Window(0, y, header.width, min(step, stop - y)) for y in range(start, stop, step)]


def moments(header: Header) -> np.ndarray:
    """(3, C): the number, sum and sum of squares of each band's valid pixels."""
    total = np.zeros((3, len(header.bands)))
    with open_raster(header.file.raster_path) as raster:
        for window in windows(header, 0, header.height):
            pixels, missing = read_window(raster, header, window)
            valid = pixels.reshape(-1, pixels.shape[2]) if missing is None else pixels[~missing]
            valid = valid.astype(np.float64)
            total[0] += len(valid)
            total[1] += np.einsum('nc->c', valid)
            total[2] += np.einsum('nc,nc->c', valid, valid)
    return total


def measured_bands(total: np.ndarray, dtype: str, example: File) -> Bands:
    if not total[0, 0]:
        raise UserError(f'{example} and any other training images hold nothing but missing data')
    mean = total[1] / total[0]
    std = np.sqrt(np.maximum(total[2] / total[0] - mean**2, 0))
    std[std <= 1e-6 * np.abs(mean)] = 1  # a constant band
    return Bands(len(mean), dtype, mean.tolist(), std.tolist())
