"""Finding the images to predict on, and checking them all before the first is run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rasterio import DatasetReader

from mmringmo.deploy.card import Card
from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.prepare.bands import Header
from mmringmo.prepare.parallel import default_workers, run_all
from mmringmo.prepare.source import IMAGES, File, open_source
from mmringmo.rasters import open_raster
from mmringmo.scenes.fit import fitted_header
from mmringmo.scenes.grid import Grid, common_grid
from mmringmo.scenes.options import MAX_TILE, Options
from mmringmo.tiling import Tile, tile_grid

MAX_SIDE = 200_000
MAX_CACHE = 4 * 2**30
_SCENE = 2  # to a classifier, an image with a side this many times its own is a scene


@dataclass(frozen=True)
class Scene:
    """One image, or the two dates of one place."""

    name: str  # of its results, below the output folder
    headers: list[Header]
    grid: Grid
    resampled: Grid | None  # that of the second date, if it has its own
    tile: int  # 0 for the whole image
    overlap: int
    cache: int  # the bytes that GDAL must keep so as to decode nothing twice

    def tiles(self) -> list[Tile]:
        return tile_grid(self.grid.width, self.grid.height, self.tile, self.overlap)


@contextmanager
def open_scenes(
    inputs: Sequence[StrPath], card: Card, options: Options, leave_out: Path | None = None
) -> Iterator[list[Scene]]:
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
        listings = [_images(Path(path), leave_out, stack) for path in inputs]
        dates = list(zip(*listings, strict=False)) if len(inputs) == 1 else _paired(*listings)
        uses = Counter(files[0].id.casefold() for files in dates)
        names = {
            files: files[0].id + Path(files[0].location).suffix * (uses[files[0].id.casefold()] > 1)
            for files in dates
        }
        check = partial(_scene, names, card, options, tile, overlap)
        scenes = dict(run_all(check, dates, 'Checking', default_workers()))
        yield [scenes[files] for files in dates]


def _images(path: Path, leave_out: Path | None, stack: ExitStack) -> list[File]:
    if not path.exists():
        raise UserError(f'{path} does not exist: name an image, or a folder of images')
    source = stack.enter_context(open_source(path))
    if path.is_file() and path.suffix.lower() != '.zip':
        return source.files  # of any format that GDAL reads
    files = source.find(*IMAGES)
    if leave_out and leave_out.resolve() == path.resolve():
        raise UserError(f'the results would be mixed with the images in {path}: give another --out')
    if leave_out and path.resolve() in leave_out.resolve().parents:
        inner = leave_out.resolve().relative_to(path.resolve()).parts
        files = [file for file in files if file.folders[: len(inner)] != inner]
    if not files:
        raise source.lacks('images')
    if any('..' in file.folders or '/' in file.folders for file in files):
        raise UserError(f'{path} has an archive with names that lead out of it: unpack that')
    return files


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
    grids, caches = [], []
    for file in files:
        with open_raster(file.raster_path) as raster:
            if not raster.count:
                raise UserError(f'{file} holds no bands of its own: convert it to a GeoTIFF')
            grids.append(Grid.of(raster))
            caches.append(partial(_cache_bytes, raster.block_shapes[0], _pixel_bytes(raster)))
        if max(grids[-1].width, grids[-1].height) > MAX_SIDE:
            raise UserError(f'{file} has a side of more than {MAX_SIDE:,} px: cut it into parts')
    try:
        grid, differs = common_grid(*grids) if len(grids) == 2 else (grids[0], False)
    except UserError as error:
        raise UserError(f'{files[0]} and {files[1]} cannot be compared: {error}') from error
    cache = caches[0](grids[0], tile)
    if len(grids) == 2:  # on a grid of its own, a tile may cover more rows
        cache += caches[1](grids[1], 5 * tile if differs else tile)
    if cache > MAX_CACHE:
        raise UserError(
            f'{files[-1]} is stored in strips that would take {cache / 2**30:.0f} GiB to read by '
            'tiles: convert it with `gdal_translate -of COG`'
        )
    headers = [fitted_header(file, card, options) for file in files]
    is_small = max(grid.width, grid.height) < _SCENE * card.tile
    if card.kind.output == 'classes' and is_small and not options.tile:
        tile = 0
    return Scene(names[files], headers, grid, grids[1] if differs else None, tile, overlap, cache)


def _pixel_bytes(raster: DatasetReader) -> int:
    """With a byte for its mask. A type that numpy lacks is refused later."""
    size = 8 if raster.dtypes[0].startswith('complex') else np.dtype(raster.dtypes[0]).itemsize
    return raster.count * size + 1


def _cache_bytes(block: tuple[int, int], pixel: int, grid: Grid, tile: int) -> int:
    """The blocks that one tile touches. In a file of strips, those are whole rows."""
    rows, columns = block
    return min(tile + 2 * rows, grid.height + rows) * min(tile + 2 * columns, grid.width) * pixel
