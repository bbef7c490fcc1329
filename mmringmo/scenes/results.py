"""Gathering a scene's tiles into its result files, for each kind of output."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from rasterio import Affine, features
from rasterio.windows import Window

from mmringmo.deploy.card import Card
from mmringmo.evaluation.boxes import Detections
from mmringmo.evaluation.merge import merge_tiles
from mmringmo.manifest import IGNORE
from mmringmo.reports.draw import draw_boxes, draw_text
from mmringmo.scenes import gis
from mmringmo.scenes.blend import Blender
from mmringmo.scenes.grid import Grid
from mmringmo.scenes.inputs import Scene
from mmringmo.scenes.options import Options
from mmringmo.scenes.quick_look import Thumbnail, save_picture, with_labels
from mmringmo.scenes.reading import Piece

MAX_NAMED_BOXES = 50


@dataclass
class Result:
    """What `predict` made of one image or pair."""

    source: str
    files: list[Path]
    summary: str = ''
    rows: list[dict[str, Any]] = field(default_factory=list)  # a classifier's, for the table


class Gatherer:
    """Works in a hidden folder, from which `finish` moves the whole files into place."""

    def __init__(self, scene: Scene, card: Card, options: Options, out: Path) -> None:
        self.scene, self.card, self.options = scene, card, options
        self.targets = self.paths(scene, options, out)
        first = next(iter(self.targets.values()))
        self.result = Result(str(scene.headers[0].file), list(self.targets.values()))
        self.scratch = first.with_name(f'.{first.stem}.unfinished')
        shutil.rmtree(self.scratch, ignore_errors=True)  # what a killed run left
        self.scratch.mkdir(parents=True)
        blank = np.uint8(0) if card.bands.dtype == 'uint8' else np.float32(np.nan)
        self.image = Thumbnail(scene.grid, np.full(min(card.bands.count, 3), blank))
        self.has_data = False

    @staticmethod
    def suffixes(scene: Scene, options: Options) -> list[str]:
        raise NotImplementedError

    @classmethod
    def paths(cls, scene: Scene, options: Options, out: Path) -> dict[str, Path]:
        return {end: out / f'{scene.name}.{end}' for end in (*cls.suffixes(scene, options), 'png')}

    def add(self, piece: Piece, output: Any) -> None:
        """`output` is None for a tile without data."""
        if piece.pixels is not None:
            self.has_data = True
            later = piece.pixels[..., -self.card.bands.count :]
            self.image.paste(later[..., :3], piece.tile.x, piece.tile.y)
        self._add(piece, output)

    def finish(self) -> Result:
        picture = self._write(self.image.picture())
        save_picture(picture, self._staged('png'))
        for suffix, target in self.targets.items():
            with self._staged(suffix).open('rb+') as file:
                os.fsync(file.fileno())
            self._staged(suffix).replace(target)
            # GDAL would prefer these, made for an earlier result, to what the file says.
            for sidecar in ('.aux.xml', '.ovr'):
                Path(f'{target}{sidecar}').unlink(missing_ok=True)
        if not self.has_data:
            self.result.summary = 'nothing but missing data'
        grid = self.scene.grid
        if self.options.vector in self.targets and not grid.is_on_earth:
            units = "the image's own, not degrees" if grid.is_placed else 'pixels'
            self.result.summary = f'{self.result.summary} (coordinates are {units})'.strip()
        return self.result

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _add(self, piece: Piece, output: Any) -> None:
        raise NotImplementedError

    def _write(self, picture: np.ndarray) -> np.ndarray:
        """Stage the files, and return the quick-look."""
        raise NotImplementedError

    def _staged(self, suffix: str) -> Path:
        return self.scratch / f'result.{suffix}'

    def _save_map(self, grid: Grid) -> None:
        """Stage the finished raster `labels` as a COG and, if asked, as polygons."""
        labels = self.scratch / 'labels'
        gis.save_cog(labels, self._staged('tif'))
        if not self.options.polygons:
            return
        with rasterio.open(labels) as raster:
            skipped = (raster.nodata, self.card.kind.background)
            found = [
                (shapely.geometry.shape(shape), int(label))
                for shape, label in features.shapes(rasterio.band(raster, 1))
                if label not in skipped
            ]
        shapes = np.array([shape for shape, _ in found], object)
        fields = gis.class_fields([label for _, label in found], self.card)
        gis.save_vectors(self._staged(self.options.vector), shapes, fields, grid, 'polygons')


class MaskGatherer(Gatherer):
    def __init__(self, scene: Scene, card: Card, options: Options, out: Path) -> None:
        super().__init__(scene, card, options, out)
        self.blender = Blender(scene.grid.width, scene.grid.height, scene.overlap)
        self.labels = Thumbnail(scene.grid, np.array(IGNORE, np.uint8))
        self.raster = gis.new_labels(self.scratch / 'labels', scene.grid, card)

    @staticmethod
    def suffixes(scene: Scene, options: Options) -> list[str]:
        return ['tif'] + [options.vector] * options.polygons

    def _add(self, piece: Piece, output: Any) -> None:
        final, labels = self.blender.add(piece.tile, output)
        if piece.missing is not None:
            labels[piece.missing[final]] = IGNORE
        x, y = piece.tile.x + final[1].start, piece.tile.y + final[0].start
        self.raster.write(labels[None], window=Window(x, y, *labels.shape[::-1]))
        self.labels.paste(labels, x, y)

    def _write(self, picture: np.ndarray) -> np.ndarray:
        self.raster.close()
        self._save_map(self.scene.grid)
        return with_labels(picture, self.labels.pixels, self.card)

    def close(self) -> None:
        self.raster.close()
        super().close()


class BoxGatherer(Gatherer):
    def __init__(self, scene: Scene, card: Card, options: Options, out: Path) -> None:
        super().__init__(scene, card, options, out)
        self.found: list[Detections] = []
        self.windows: list[tuple[int, ...]] = []

    @staticmethod
    def suffixes(scene: Scene, options: Options) -> list[str]:
        return [options.vector]

    def _add(self, piece: Piece, output: Any) -> None:
        found = output or Detections(np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0, int))
        found = found.take(np.isfinite(found.corners).all((1, 2)))
        if piece.missing is not None:
            last = piece.tile.width - 1, piece.tile.height - 1
            x, y = found.corners.mean(1).clip(0, last).astype(int).T
            found = found.take(~piece.missing[y, x])
        self.found.append(found)
        self.windows.append(piece.tile[:4])

    def _write(self, picture: np.ndarray) -> np.ndarray:
        card, grid = self.card, self.scene.grid
        corners, scores, labels = merge_tiles(self.found, self.windows, card.kind.rotated)
        fields = gis.class_fields(labels, card) | {'score': scores.astype(float).round(6)}
        shapes = shapely.polygons(grid.to_map(corners))
        gis.save_vectors(self._staged(self.options.vector), shapes, fields, grid, 'objects')
        self.result.summary = f'{len(labels)} object(s)'
        corners, scores, labels = corners[::-1], scores[::-1], labels[::-1]  # the best on top
        is_few = len(labels) <= MAX_NAMED_BOXES
        names = [
            f'{card.classes[k]} {s:.2f}' for k, s in zip(labels, scores, strict=True) if is_few
        ]
        colours = [card.palette[label] for label in labels]
        return draw_boxes(picture, corners.reshape(-1, 8) / self.image.step, colours, names)


class ClassGatherer(Gatherer):
    """One class for an image, or one for each cell of a scene."""

    def __init__(self, scene: Scene, card: Card, options: Options, out: Path) -> None:
        super().__init__(scene, card, options, out)
        self.cells: list[int] = []

    @staticmethod
    def suffixes(scene: Scene, options: Options) -> list[str]:
        return ['tif'] + [options.vector] * options.polygons if scene.tile else []

    def _add(self, piece: Piece, output: Any) -> None:
        x, y, width, height, _ = piece.tile
        centre = self.scene.grid.to_map(np.array([x + width / 2, y + height / 2])).tolist()
        row = dict(image=self.result.source, x=x, y=y, width=width, height=height)
        if self.scene.grid.is_placed:
            row |= dict(map_x=centre[0], map_y=centre[1])
        # Most of a cell must be there, but a single image gets its class whatever it lacks.
        is_sparse = self.scene.tile and piece.missing is not None and piece.missing.mean() > 0.5
        label = int(np.iinfo(gis.label_type(self.card)).max)
        if output is not None and not is_sparse:
            label = int(output.argmax())
            score = round(float(output[label]), 6)
            row |= {'class': self.card.classes[label], 'label': label, 'score': score}
        self.cells.append(label)
        self.result.rows.append(row)

    def _write(self, picture: np.ndarray) -> np.ndarray:
        grid, side, row = self.scene.grid, self.scene.tile, self.result.rows[0]
        if not side:
            if 'class' in row:
                self.result.summary = f'{row["class"]} {row["score"]:.2f}'
            return draw_text(picture, self.result.summary)
        cells = np.array(self.cells, gis.label_type(self.card)).reshape(-(-grid.height // side), -1)
        coarse = Grid(cells.shape[1], len(cells), grid.transform * Affine.scale(side), grid.crs)
        with gis.new_labels(self.scratch / 'labels', coarse, self.card) as raster:
            raster.write(cells[None])
        self._save_map(coarse)
        self.result.summary = f'{coarse.width} x {coarse.height} cells of {side} px'
        rows, columns = (np.arange(n) * self.image.step // side for n in picture.shape[:2])
        return with_labels(picture, cells[rows][:, columns], self.card)


GATHERERS: dict[str, type[Gatherer]] = {
    'mask': MaskGatherer,
    'boxes': BoxGatherer,
    'classes': ClassGatherer,
}
