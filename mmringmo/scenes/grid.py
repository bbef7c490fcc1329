"""Where a raster's pixels lie, and how those of two dates lie to each other."""

from dataclasses import dataclass

import numpy as np
from rasterio import Affine, DatasetReader, warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.windows import Window

from mmringmo.errors import UserError

MAX_RESOLUTION_RATIO = 4
_SAME = 0.01  # pixels
_MARGIN = 4  # pixels that resampling reads round a window


@dataclass(frozen=True)
class Grid:
    width: int
    height: int
    transform: Affine  # from (column, row) to the map; the identity without a georeference
    crs: CRS | None

    @classmethod
    def of(cls, raster: DatasetReader) -> 'Grid':
        crs = None if raster.transform.is_identity else raster.crs
        return cls(raster.width, raster.height, raster.transform, crs or None)

    @property
    def is_placed(self) -> bool:
        return not self.transform.is_identity

    @property
    def is_on_earth(self) -> bool:
        return self.crs is not None and (self.crs.is_projected or self.crs.is_geographic)

    def to_map(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) pixel coordinates, with the top left corner at (0, 0), as map coordinates."""
        return _applied(self.transform, points)

    def to_pixels_of(self, other: 'Grid', points: np.ndarray) -> np.ndarray:
        """(N, 2) pixel coordinates as those of `other`."""
        points = self.to_map(points)
        if self.crs != other.crs:
            points = np.transpose(warp.transform(self.crs, other.crs, *points.T))
        if other.crs and other.crs.is_geographic:  # its longitudes may run past 180 degrees
            middle = other.to_map(np.array([other.width, other.height]) / 2)[0]
            points[:, 0] += 360 * np.round((middle - points[:, 0]) / 360)
        return _applied(~other.transform, points)

    def has_longitudes(self) -> bool:
        """Whether its corners can be given as longitude and latitude."""
        corners = self.to_map(np.array([[0, 0], [self.width, self.height]]))
        try:
            places = np.transpose(warp.transform(self.crs, 'EPSG:4326', *corners.T))
        except CPLE_BaseError:
            return False
        return bool((np.abs(places) <= (360.5, 90.5)).all())

    def cover_in(self, other: 'Grid', window: Window) -> Window | None:
        """The window of `other` that holds this one, or None if it has no part in it."""
        steps = np.linspace(0, 1, 9)
        points = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
        points = points * (window.width, window.height) + (window.col_off, window.row_off)
        points = self.to_pixels_of(other, points)
        size = (other.width, other.height)
        low, high = points.min(0), points.max(0)
        if not ((low < size) & (high > 0)).all():
            return None
        low, high = (np.clip(edge, 0, size).astype(int) for edge in (low - _MARGIN, high + _MARGIN))
        return Window(*low.tolist(), *(high - low).tolist())


def _applied(transform: Affine, points: np.ndarray) -> np.ndarray:
    matrix = np.reshape(transform[:6], (2, 3))
    return points @ matrix[:, :2].T + matrix[:, 2]


def common_grid(first: Grid, second: Grid) -> tuple[Grid, bool]:
    """The grid of the result, and whether the second date has to be resampled onto it."""
    same_size = (first.width, first.height) == (second.width, second.height)
    if not (first.is_placed and second.is_placed):
        if not same_size:
            raise UserError(
                f'they are {first.width} x {first.height} and {second.width} x {second.height} '
                'px, and aligning them needs a georeference in both'
            )
        return (second if second.is_placed else first), False

    corners = np.array([[0, 0], [first.width, 0], [0, first.height]], float)
    comparable = first.crs == second.crs or not (first.crs and second.crs)
    if same_size and comparable:
        there = _applied(~second.transform, first.to_map(corners))
        if np.abs(there - corners).max() < _SAME:
            return (first if first.crs else second), False
    if not (first.is_on_earth and second.is_on_earth):
        raise UserError('their grids differ, and aligning them needs a coordinate system in both')
    try:
        shared = first.cover_in(second, Window(0, 0, first.width, first.height))
        unit = first.to_pixels_of(second, corners.mean(0) + np.array([[0, 0], [1, 0], [0, 1]]))
    except CPLE_BaseError:  # the place lies outside the other's projection
        shared = None
    if shared is None:
        raise UserError('they show different places')
    ratio = abs(np.linalg.det(unit[1:] - unit[0])) ** 0.5
    if not 1 / MAX_RESOLUTION_RATIO <= round(ratio, 6) <= MAX_RESOLUTION_RATIO:
        raise UserError(
            f'their pixel sizes differ by a factor of {max(ratio, 1 / ratio):.3g}, which would '
            'look like change: resample both to the size that the model was trained on'
        )
    return first, True
