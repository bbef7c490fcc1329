"""Reading images of any format, depth and number of bands, whole or by window."""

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
def open_raster(path: StrPath) -> Iterator[rasterio.DatasetReader]:
    """Open an image. Failing to open it or, within the block, to read it is a `UserError`."""
    try:
        with rasterio.Env(**_GDAL), rasterio.open(path) as raster:
            yield raster
    except RasterioError as error:
        reason = error.__cause__ or error
        raise UserError(f'{path} is not a readable image ({reason})') from error


def read_pixels(
    raster: rasterio.DatasetReader, window: Window | None = None, bands: Sequence[int] | None = None
) -> np.ndarray:
    """(H, W, C) pixels of `bands` (counted from 1; all by default). A palette gives its RGB."""
    if raster.colorinterp[0] == ColorInterp.palette:
        colours = np.array([rgba[:3] for rgba in raster.colormap(1).values()], np.uint8)
        return colours[raster.read(1, window=window)]
    return raster.read(bands and list(bands), window=window).transpose(1, 2, 0)


def read_image(path: StrPath) -> np.ndarray:
    """A whole image as (H, W, C), with bands in file order."""
    with open_raster(path) as raster:
        return read_pixels(raster)
