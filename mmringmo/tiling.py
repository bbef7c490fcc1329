"""Cutting a scene into tiles, for training, scoring and prediction alike."""

from itertools import pairwise
from typing import NamedTuple

from mmringmo.errors import UserError


class Tile(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    # The (rows, columns) of the tile that lie nearer to its middle than to a neighbour's.
    # The cores of a scene's tiles hold each of its pixels exactly once.
    core: tuple[slice, slice]


def tile_grid(width: int, height: int, size: int, overlap: int = 0) -> list[Tile]:
    """Tiles of `size` px, row by row; size 0 gives the whole scene.

    The last tile of a row or column moves back to end at the edge. Nothing is padded: along a
    side shorter than `size`, the tiles are as short as that side.
    """
    if size and not 0 <= overlap < size:
        raise UserError(f'the overlap must be from 0 to below the tile size {size}, not {overlap}')
    columns = _spans(width, size, overlap)
    return [
        Tile(x, y, tile_width, tile_height, (core_rows, core_columns))
        for y, tile_height, core_rows in _spans(height, size, overlap)
        for x, tile_width, core_columns in columns
    ]


def _spans(length: int, size: int, overlap: int) -> list[tuple[int, int, slice]]:
    """The start, extent and core of each tile along one side."""
    if not 0 < size < length:
        return [(0, length, slice(0, length))]
    starts = [*range(0, length - size, size - overlap), length - size]
    cuts = [0, *((left + size + right) // 2 for left, right in pairwise(starts)), length]
    return [
        (start, size, slice(first - start, last - start))
        for start, (first, last) in zip(starts, pairwise(cuts), strict=True)
    ]
