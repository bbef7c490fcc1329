"""Reading and writing images of any format, depth and number of bands, whole or by window."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from mmringmo.errors import UserError
from mmringmo.files import StrPath

warnings.filterwarnings('ignore', category=NotGeoreferencedWarning)

# Without these, GDAL lists the whole folder at each open and fills a truncated file with grey.
_GDAL = {
    'GDAL_DISABLE_READDIR_ON_OPEN': 'TRUE',
    'GDAL_ERROR_ON_LIBJPEG_WARNING': 'TRUE',
    'GDAL_PNG_WHOLE_IMAGE_OPTIM': 'NO',
}


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn a failure to read within the block into a `UserError` that names `path`."""
    try:
        yield
    except RasterioError as error:
        reason = error.__cause__ or error
        raise UserError(f'{path} is not a readable image ({reason})') from error
    except UnicodeEncodeError as error:
        raise UserError(f'the name of {path} is not UTF-8: rename it') from error


@contextmanager
def open_raster(path: StrPath) -> Iterator[rasterio.DatasetReader]:
    """Open an image. Failing to open it or, within the block, to read it is a `UserError`."""
    with reading(path), rasterio.Env(**_GDAL), rasterio.open(path) as raster:
        yield raster


def read_pixels(
    raster: rasterio.DatasetReader, window: Window | None = None, bands: Sequence[int] | None = None
) -> np.ndarray:
    """(H, W, C) pixels of `bands` (counted from 1; all by default). A palette gives its RGB."""
    if raster.colorinterp[0] == ColorInterp.palette:
        return np.ascontiguousarray(read_palette(raster, window)[..., :3])
    bands = list(bands or raster.indexes)
    height, width = (window.height, window.width) if window else raster.shape
    pixels = np.empty((int(height), int(width), len(bands)), raster.dtypes[bands[0] - 1])
    raster.read(bands, window=window, out=pixels.transpose(2, 0, 1))
    return pixels


def read_palette(raster: rasterio.DatasetReader, window: Window | None = None) -> np.ndarray:
    """(H, W, 4) RGBA of a palette image. Its nodata is transparent."""
    indices = raster.read(1, window=window)
    try:
        colours = np.array(list(raster.colormap(1).values()), np.uint8)
        colours[np.arange(len(colours)) == raster.nodata, 3] = 0
        return colours[indices]
    except (IndexError, ValueError) as error:
        raise UserError(f'{raster.name} has values outside its palette: save it as RGB') from error


def read_image(path: StrPath) -> np.ndarray:
    """A whole image as (H, W, C), with bands in file order."""
    with open_raster(path) as raster:
        return read_pixels(raster)


def write_tiff(path: StrPath, pixels: np.ndarray) -> None:
    """Store (H, W, C) pixels of any type without loss, in the way that is quickest to code."""
    height, width, count = pixels.shape
    with rasterio.open(
        path,
        'w',
        driver='GTiff',
        width=width,
        height=height,
        count=count,
        dtype=pixels.dtype,
        # By default GDAL would mark a fourth 8-bit band as alpha.
        photometric='RGB' if count == 3 and pixels.dtype == np.uint8 else 'MINISBLACK',
        compress='zstd',
        zstd_level=1,
        predictor=3 if pixels.dtype.kind == 'f' else 2,
        blockysize=64,
    ) as raster:
        raster.write(pixels.transpose(2, 0, 1))
