"""Finding the images to predict on, and checking them all before the first is run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rasterio import DatasetReader
from rasterio.env import get_gdal_config, set_gdal_config

from mmringmo.deploy.card import Card
from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.prepare.bands import Header
from mmringmo.prepare.parallel import default_workers, run_all
from mmringmo.prepare.source import IMAGES, File, open_source
from mmringmo.rasters import open_raster
from mmringmo.scenes.fit import fitted_header
from mmringmo.scenes.grid import MAX_RESOLUTION_RATIO, Grid, common_grid
from mmringmo.scenes.options import MAX_TILE, Options
from mmringmo.tiling import Tile, tile_grid

MAX_SIDE = 200_000
MAX_CACHE = 4 * 2**30
_BASE_CACHE = 32 * 2**20  # for checking and writing
_SCENE = 2  # to a classifier, an image with a side this many times its own is a scene


@dataclass(frozen=True)
class Scene:
    """One image, or the two dates of one place."""

    name: str  # of its results, below the output folder
    headers: list[Header]
    parts: list[str]  # every file that is read, with sidecars and the sources of a VRT
    grid: Grid
    resampled: Grid | None  # that of the second date, if it has its own
    tile: int  # 0 for the whole image
    overlap: int
    cache: int  # the bytes that GDAL must keep so as to decode nothing twice

    def tiles(self) -> list[Tile]:
        return tile_grid(self.grid.width, self.grid.height, self.tile, self.overlap)


@contextmanager
def open_scenes(inputs: Sequence[StrPath], card: Card, options: Options) -> Iterator[list[Scene]]:
    """`inputs` has an image, a folder or a zip archive for each date."""
    if len(inputs) != card.kind.dates:
        wanted = 'the earlier and the later date' if card.kind.dates == 2 else 'one input'
        raise UserError(f'{card.kind.title} takes {wanted}, and got {len(inputs)}')
    tile = options.tile or min(card.tile, MAX_TILE)
    overlap = card.overlap * tile // card.tile if options.overlap is None else options.overlap
    if card.kind.output == 'classes' and overlap:
        raise UserError('the cells of a class grid do not overlap: leave out --overlap')
    tile_grid(1, 1, tile, overlap)  # refuses an overlap that does not fit

    with ExitStack() as stack:
        stack.enter_context(_gdal_cache(_BASE_CACHE))
        listings = [_images(Path(path), stack) for path in inputs]
        dates = list(zip(*listings, strict=False)) if len(inputs) == 1 else _paired(*listings)
        check = partial(_scene, _names(dates), card, options, tile, overlap)
        found = dict(run_all(check, dates, 'Checking', default_workers()))
        scenes = [found[files] for files in dates]
        types = {header.dtype: header.file for scene in scenes for header in scene.headers}
        if options.rescales and len(types) > 1:
            described = ' and '.join(f'{file} ({dtype})' for dtype, file in types.items())
            raise UserError(f'one --scale cannot suit {described}: convert them to one type')
        stack.enter_context(_gdal_cache(_BASE_CACHE + max(scene.cache for scene in scenes)))
        yield scenes


@contextmanager
def _gdal_cache(size: int) -> Iterator[None]:
    """By itself GDAL keeps what it reads and writes, up to a twentieth of the machine's memory."""
    before = get_gdal_config('GDAL_CACHEMAX')
    set_gdal_config('GDAL_CACHEMAX', size)
    try:
        yield
    finally:
        set_gdal_config('GDAL_CACHEMAX', before)


def _images(path: Path, stack: ExitStack) -> list[File]:
    if not path.exists():
        raise UserError(f'{path} does not exist: name an image, or a folder of images')
    source = stack.enter_context(open_source(path))
    if path.is_file() and path.suffix.lower() != '.zip':
        return source.files  # of any format that GDAL reads
    if not (files := source.find(*IMAGES)):
        raise source.lacks('images')
    if any('..' in file.folders or '/' in file.folders for file in files):
        raise UserError(f'{path} has an archive with names that lead out of it: unpack that')
    return files


def _names(dates: list[tuple[File, ...]]) -> dict[tuple[File, ...], str]:
    """Namesakes keep their suffixes."""
    uses, names = Counter(files[0].id.casefold() for files in dates), {}
    owners: dict[str, File] = {}
    for files in dates:
        file = files[0]
        names[files] = name = file.id + Path(file.location).suffix * (uses[file.id.casefold()] > 1)
        if (other := owners.setdefault(name.casefold(), file)) != file:
            raise UserError(f'the results of {file} and {other} would have one name: rename one')
    return names


def _paired(first: list[File], second: list[File]) -> list[tuple[File, ...]]:
    if len(first) == len(second) == 1:
        return [(first[0], second[0])]
    by_name = [{file.id.casefold(): file for file in files} for files in (first, second)]
    for files, own, other in zip((first, second), by_name, by_name[::-1], strict=True):
        for file in files:
            if (twin := own[file.id.casefold()]) != file:
                raise UserError(f'{file} and {twin} have one name, so their dates are ambiguous')
            if file.id.casefold() not in other:
                raise UserError(f'{file} has no image of the same name at the other date')
    return [(file, by_name[1][name]) for name, file in by_name[0].items()]


def _scene(
    names: dict[tuple[File, ...], str],
    card: Card,
    options: Options,
    tile: int,
    overlap: int,
    files: tuple[File, ...],
) -> Scene:
    with ExitStack() as stack:
        rasters = [stack.enter_context(open_raster(file.raster_path)) for file in files]
        grids = [_grid(file, raster) for file, raster in zip(files, rasters, strict=True)]
        try:
            grid, differs = common_grid(*grids) if len(grids) == 2 else (grids[0], False)
        except UserError as error:
            raise UserError(f'{files[0]} and {files[1]} cannot be compared: {error}') from error
        # On a grid of its own, a tile covers more of the second date.
        sides = (tile, (MAX_RESOLUTION_RATIO + 2) * tile if differs else tile)
        cache = sum(map(_cache_bytes, files, rasters, sides))
        parts = [name for raster in rasters for name in raster.files]
    headers = [fitted_header(file, card, options) for file in files]
    is_small = max(grid.width, grid.height) < _SCENE * card.tile
    if card.kind.output == 'classes' and is_small and not options.tile:
        tile = 0
    resampled = grids[1] if differs else None
    return Scene(names[files], headers, parts, grid, resampled, tile, overlap, cache)


def _grid(file: File, raster: DatasetReader) -> Grid:
    if not raster.count or any(dtype.startswith('complex') for dtype in raster.dtypes):
        raise UserError(f'{file} holds no bands of real numbers: convert it to a plain GeoTIFF')
    if max(raster.shape) > MAX_SIDE:
        raise UserError(f'{file} has a side of more than {MAX_SIDE:,} px: cut it into parts')
    if raster.transform.is_degenerate:
        raise UserError(f'the pixels of {file} have no size on the map: mend its georeference')
    return Grid.of(raster)


def _cache_bytes(file: File, raster: DatasetReader, side: int) -> int:
    """The blocks that one tile touches, with their mask. Strips are whole rows, and so may be
    the blocks of the files behind a VRT."""
    (rows, columns), is_virtual = raster.block_shapes[0], raster.driver == 'VRT'
    width = raster.width if is_virtual else min(side + 2 * columns, raster.width)
    pixel = 1 + sum(np.dtype(dtype).itemsize for dtype in raster.dtypes)
    size = min(side + 2 * rows, raster.height + rows) * width * pixel
    if size > MAX_CACHE and not is_virtual:
        raise UserError(
            f'{file} is stored in strips that would take {size / 2**30:.0f} GiB to read by tiles: '
            'convert it with `gdal_translate -of COG`'
        )
    return min(size, MAX_CACHE)
