"""Writing label rasters and vector files that a GIS opens."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.io import DatasetWriter

from mmringmo.deploy.card import Card
from mmringmo.errors import UserError
from mmringmo.scenes.grid import Grid
from mmringmo.scenes.options import VECTOR_FORMATS


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write within the block into a `UserError` that names `path`."""
    try:
        yield
    except (RasterioError, CPLE_BaseError, OSError) as error:
        reason = error.__cause__ or error
        raise UserError(f'{path} could not be written ({reason})') from error


def label_type(card: Card) -> np.dtype:
    """Its largest value is nodata."""
    return np.min_scalar_type(len(card.classes))


def new_labels(path: Path, grid: Grid, card: Card) -> DatasetWriter:
    """An uncompressed raster to write labels to by windows, for `save_cog`."""
    dtype = label_type(card)
    raster = rasterio.open(
        path,
        'w',
        driver='GTiff',
        width=grid.width,
        height=grid.height,
        count=1,
        dtype=dtype,
        nodata=np.iinfo(dtype).max,
        crs=grid.crs,
        transform=grid.transform if grid.is_placed else None,
        tiled=True,
    )
    raster.write_colormap(1, {label: (*rgb, 255) for label, rgb in enumerate(card.palette)})
    raster.update_tags(1, **{f'CLASS_{label}': name for label, name in enumerate(card.classes)})
    return raster


def save_cog(labels: Path, path: Path) -> None:
    rasterio.shutil.copy(
        labels,
        path,
        driver='COG',
        compress='deflate',
        level=3,
        resampling='nearest',
        bigtiff='if_safer',
    )


def save_vectors(
    path: Path, shapes: np.ndarray, fields: Mapping[str, np.ndarray], grid: Grid, layer: str
) -> None:
    """Polygons in `grid`'s map coordinates. GeoJSON gets them as longitude and latitude."""
    from pyogrio import errors, raw

    # Given a path, pyogrio would take a `!` in it for an archive's separator.
    driver, content = VECTOR_FORMATS[path.suffix[1:]], io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', "'crs' was not provided")
        try:
            raw.write(
                content,
                shapely.to_wkb(shapes),
                list(fields.values()),
                list(fields),
                layer=layer,
                driver=driver,
                geometry_type='Polygon',
                crs=grid.crs.to_wkt() if grid.crs else None,
                layer_options={'RFC7946': 'YES'}
                if driver == 'GeoJSON' and grid.is_on_earth
                else {},
            )
        except (errors.DataSourceError, errors.DataLayerError) as error:
            raise OSError(str(error)) from None
    path.write_bytes(content.getbuffer())


def class_fields(labels: Sequence[int] | np.ndarray, card: Card) -> dict[str, np.ndarray]:
    labels = np.array(labels, np.int32)
    return {'class': np.array(card.classes, object)[labels], 'label': labels}
