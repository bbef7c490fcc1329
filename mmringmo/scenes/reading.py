"""A scene's tiles as the model takes them, and batches of them."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from rasterio import DatasetReader, warp, windows
from rasterio.windows import Window

from mmringmo.errors import UserError
from mmringmo.manifest import Bands
from mmringmo.prepare.bands import Header, gap_value, read_window
from mmringmo.rasters import open_raster, reading
from mmringmo.scenes.grid import Grid
from mmringmo.scenes.inputs import Scene
from mmringmo.scenes.options import Options
from mmringmo.tiling import Tile

Layers = tuple[np.ndarray, np.ndarray | None]
_MAX_PIECES = 256  # of one batch, with the empty ones


@dataclass
class Piece:
    """A tile of a scene, or the fault that ended its reading."""

    scene: Scene
    tile: Tile
    is_last: bool
    pixels: np.ndarray | None = None  # (H, W, dates x bands); None if all are missing
    missing: np.ndarray | None = None
    fault: UserError | None = None


def read_pieces(
    scene: Scene, bands: Bands, options: Options, tiles: list[Tile] | None = None
) -> Generator[Piece, None, None]:
    tiles = tiles or scene.tiles()
    try:
        with ExitStack() as stack:
            rasters = [stack.enter_context(open_raster(h.file.raster_path)) for h in scene.headers]
            for tile in tiles:
                piece = Piece(scene, tile, tile is tiles[-1])
                pixels, missing = _read(scene, rasters, tile, bands, options)
                if missing is None or not missing.all():
                    piece.pixels, piece.missing = pixels, missing
                yield piece
    except UserError as error:
        yield Piece(scene, tiles[-1], True, fault=error)


def _read(
    scene: Scene, rasters: list[DatasetReader], tile: Tile, bands: Bands, options: Options
) -> Layers:
    window, dates, gaps = Window(*tile[:4]), [], []
    for raster, header, own in zip(rasters, scene.headers, (None, scene.resampled), strict=False):
        with reading(header.file):
            pixels, missing = (
                _resampled(raster, header, own, scene.grid, window)
                if own
                else read_window(raster, header, window)
            )
        dates.append(_as_trained(pixels, missing, bands, options))
        gaps += [] if missing is None else [missing]
    pixels = dates[0] if len(dates) == 1 else np.concatenate(dates, 2)
    return pixels, np.logical_or.reduce(gaps) if gaps else None


def _resampled(
    raster: DatasetReader, header: Header, own: Grid, grid: Grid, window: Window
) -> Layers:
    """The `window` of `grid`, bilinearly, from a raster on its `own`."""
    out = np.full((len(header.bands), window.height, window.width), np.nan, np.float32)
    if cover := grid.cover_in(own, window):
        pixels, missing = read_window(raster, header, cover)
        source = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
        if missing is not None:
            source[:, missing] = np.nan
        warp.reproject(
            source,
            out,
            src_transform=windows.transform(cover, own.transform),
            src_crs=own.crs,
            src_nodata=np.nan,
            dst_transform=windows.transform(window, grid.transform),
            dst_crs=grid.crs,
            dst_nodata=np.nan,
            resampling=warp.Resampling.bilinear,
        )
    return out.transpose(1, 2, 0), np.isnan(out[0])


def _as_trained(
    pixels: np.ndarray, missing: np.ndarray | None, bands: Bands, options: Options
) -> np.ndarray:
    """In the model's units, as 8 bits or float32, with the gaps that `prepare` would leave."""
    if pixels.shape[2] != bands.count:  # a grey photo among colour ones
        pixels = pixels.repeat(bands.count, 2)
    if pixels.dtype == bands.dtype == 'uint8' and not options.rescales:
        return pixels
    with np.errstate(over='ignore', invalid='ignore'):  # in the gaps
        pixels = pixels.astype(np.float32) * (options.scale or 1) + (options.offset or 0)
    if missing is not None:
        pixels[missing] = gap_value(bands)
    return pixels.round().clip(0, 255).astype(np.uint8) if bands.dtype == 'uint8' else pixels


def batches(
    pieces: Iterable[Piece], size: int | None, pixels: int
) -> Iterator[tuple[list[Piece], np.ndarray | None]]:
    """Consecutive pieces, and the stack of those that have pixels, which are of one shape.

    A stack holds `size` tiles or, by default, about that many `pixels`.
    """
    batch: list[Piece] = []
    stack: list[np.ndarray] = []

    def taken() -> tuple[list[Piece], np.ndarray | None]:
        result = batch.copy(), np.stack(stack) if stack else None
        batch.clear()
        stack.clear()
        return result

    for piece in pieces:
        if piece.pixels is not None:
            if stack and stack[0].shape != piece.pixels.shape:
                yield taken()
            stack.append(piece.pixels)
        batch.append(piece)
        # A classifier enlarges small images, so each counts as one of its usual size.
        area = max(piece.tile.width * piece.tile.height, 224**2)
        if len(stack) >= (size or max(pixels // area, 1)) or len(batch) >= _MAX_PIECES:
            yield taken()
    if batch:
        yield taken()
