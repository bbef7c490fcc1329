"""Whether the results can be written where they are asked for, before any work is done."""

from collections.abc import Sequence
from pathlib import Path

from mmringmo.deploy.card import Card
from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.prepare.source import RESULTS_MARK
from mmringmo.scenes.inputs import Scene
from mmringmo.scenes.options import Options
from mmringmo.scenes.results import GATHERERS
from mmringmo.scenes.table import TABLE


def holds_only_results(out: Path) -> bool:
    """True of a new folder too."""
    return (out / RESULTS_MARK).exists() or not any(out.glob('[!.]*'))


def check_targets(
    inputs: Sequence[StrPath], scenes: Sequence[Scene], card: Card, options: Options, out: Path
) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f'{out} is a file: give a folder as --out')
    place = out.resolve()
    for folder in (Path(path).resolve() for path in inputs):
        if folder == place or (folder in place.parents and not holds_only_results(out)):
            raise UserError(f'results would be mixed with the images in {out}: give another --out')

    targets = [out / TABLE] * (card.kind.output == 'classes')
    for scene in scenes:
        paths = GATHERERS[str(card.kind.output)].paths(scene, options, out)
        if 'geojson' in paths and scene.grid.is_on_earth and not scene.grid.has_longitudes():
            raise UserError(
                f'{scene.headers[0].file} has no place in longitude and latitude, which GeoJSON '
                'needs: check its coordinate system, or give --vector gpkg'
            )
        targets += paths.values()
    if existing := [path for path in targets if path.exists()]:
        parts = (Path(name) for scene in scenes for name in scene.parts)
        sources = {_identity(path) for path in parts if path.exists()}
        for path in existing:
            if _identity(path) in sources:
                raise UserError(f'a result would replace the input {path}: give another --out')
        if not options.overwrite:
            raise UserError(f'{existing[0]} exists: give another --out, or --overwrite')


def _identity(path: Path) -> tuple[int, int]:
    """Equal for all names of a file, as on a disk that ignores case."""
    status = path.stat()
    return status.st_dev, status.st_ino
