"""The `prepare` part: ours beside the converter that each toolbox ships, cutting the same tiles."""

import io
import runpy
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from mmengine.utils import ProgressBar
from PIL import Image

from mmringmo.benchmark import downloads
from mmringmo.benchmark.downloads import Scenes, Truth
from mmringmo.benchmark.measure import Case, Contender, Trial, WrongResult
from mmringmo.benchmark.settings import Settings
from mmringmo.manifest import Manifest, index_path, read_index
from mmringmo.prepare import prepare
from mmringmo.prepare.kinds import KINDS
from mmringmo.rasters import read_image
from mmringmo.tiling import tile_grid

_MMSEG = 'mmseg/.mim/tools/dataset_converters'


@dataclass(frozen=True)
class Job:
    write: Callable[[Path, Scenes], Iterator[Truth]]
    count: int
    side: int
    command: str  # the stock script and its arguments
    images: str  # patterns of the files that it writes
    masks: str | None = None
    first_class: int = 0  # in those masks
    # Without a second split `prepare` would draw one, and mask the overlaps of its tiles.
    second_split: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


JOBS = {
    'potsdam': Job(
        downloads.write_potsdam,
        1,
        6000,
        f'{_MMSEG}/potsdam.py {{src}} -o {{out}} --stride_size 512',
        'img_dir/*/*',
        'ann_dir/*/*',
        first_class=1,
        second_split='test',
        notes=('mmseg runs with `--stride_size 512`; by default it writes the edge tiles again.',),
    ),
    'isaid': Job(
        downloads.write_isaid,
        2,
        2400,
        f'{_MMSEG}/isaid.py {{src}} -o {{out}}',
        'img_dir/*/*',
        'ann_dir/*/*',
        second_split='val',
        notes=(
            'mmseg stores these tiles uncompressed.',
            'Its masks are saved as grey images: Pillow 13 cuts its palette images to one bit.',
        ),
    ),
    'levir-cd': Job(
        downloads.write_levir_cd,
        8,
        1024,
        f'{_MMSEG}/levircd.py --dataset_path {{src}} -o {{out}}',
        '*/[AB]/*',
        '*/label/*',
        second_split='test',
    ),
    'dota': Job(
        downloads.write_dota,
        2,
        3200,
        'mmrotate/.mim/tools/data/dota/split/img_split.py --nproc 1 --gaps 200 '
        '--img-dirs {src}/images --ann-dirs {src}/labelTxt --save-dir {out}',
        'images/*',
        options={'train_ratio': 1},
    ),
}


@dataclass
class Content:
    """The checksums of a set of tiles, and the shapes of the objects in them."""

    images: set[int] = field(default_factory=set)
    masks: set[int] = field(default_factory=set)
    objects: set[bytes] = field(default_factory=set)


def cases(settings: Settings, device: torch.device, scratch: Path) -> Iterator[Case]:
    for kind, job in JOBS.items():
        src, out = scratch / f'{kind}-download', scratch / f'{kind}-tiles'
        build = partial(_build, cache(partial(_write_download, kind, src)), out)
        ours = partial(prepare, kind, src, out, workers=1, **job.options)
        script, *arguments = (word.format(src=src, out=out) for word in job.command.split())
        stock = partial(_run_script, script, arguments)
        contenders = [
            Contender('ours', partial(build, ours, _read_ours), ours=True),
            Contender(script.split('/')[0], partial(build, stock, partial(_read_stock, job))),
        ]
        title = f'prepare {kind}, {job.count} x {job.side} x {job.side}, one worker'
        yield Case(title, contenders, job.notes, tensors=False)
        for folder in src, out:
            shutil.rmtree(folder, ignore_errors=True)


def _build(
    download: Callable[[], Content],
    out: Path,
    convert: Callable[[], object],
    read: Callable[[Path], Content],
) -> Trial:
    clear = partial(shutil.rmtree, out, ignore_errors=True)
    expected = download()
    clear()
    convert()
    got = read(out)
    # An object that a tile's border cuts may be stored in a new shape as well.
    got.objects &= expected.objects
    if wrong := [name for name, items in vars(expected).items() if getattr(got, name) != items]:
        raise WrongResult(f"the tiles' {' and '.join(wrong)} differ from the source's")

    def figures() -> dict[str, float]:
        return {'output MiB': sum(path.stat().st_size for path in out.rglob('*.*')) / 2**20}

    return Trial(convert, reset=clear, figures=figures)


def _run_script(script: str, arguments: list[str]) -> None:
    """In this process, so that its time holds no imports, as ours holds none."""
    toolbox, path = script.split('/', 1)
    from_array = Image.fromarray
    with (
        patch('sys.argv', [script, *arguments]),
        patch('mmengine.utils.ProgressBar', partial(ProgressBar, file=io.StringIO())),
        patch('PIL.Image.fromarray', lambda pixels, mode=None: from_array(pixels)),  # for iSAID
        redirect_stdout(io.StringIO()),
    ):
        runpy.run_path(str(files(toolbox) / path))['main']()


def _write_download(kind: str, src: Path) -> Content:
    job, size, overlap = JOBS[kind], KINDS[kind].tile, KINDS[kind].overlap
    scenes = [('train', job.side)] * job.count
    if job.second_split:
        scenes.append((job.second_split, size))
    content = Content()
    for truth in job.write(src, scenes):
        side = len(truth.images[0])
        for tile in tile_grid(side, side, size, overlap):
            part = np.s_[tile.y : tile.y + size, tile.x : tile.x + size]
            content.images.update(_checksum(image[part]) for image in truth.images)
            if truth.mask is not None:
                content.masks.add(_checksum(truth.mask[part]))
        if truth.corners is not None:
            content.objects |= _shapes(truth.corners)
    return content


def _read_ours(out: Path) -> Content:
    records = [r for s in Manifest.load(out).splits for r in read_index(index_path(out, s))]
    images = [r[key] for r in records for key in ('image', 'image2') if key in r]
    return Content(
        {_checksum(read_image(out / image)) for image in images},
        {_checksum(read_image(out / r['mask'])) for r in records if 'mask' in r},
        _shapes(box for r in records for box in r.get('boxes', ())),
    )


def _read_stock(job: Job, out: Path) -> Content:
    lines = [line for path in out.glob('annfiles/*') for line in path.read_text().splitlines()]
    masks = out.glob(job.masks) if job.masks else ()
    return Content(
        {_checksum(np.array(Image.open(path))) for path in out.glob(job.images)},
        {_checksum(np.array(Image.open(path)) - job.first_class) for path in masks},
        _shapes(line.split()[:8] for line in lines),
    )


def _checksum(pixels: np.ndarray) -> int:
    return zlib.crc32(pixels.tobytes())


def _shapes(boxes: Iterable[Any]) -> set[bytes]:
    """Each box apart from its position."""
    corners = np.array(list(boxes), float).reshape(-1, 4, 2)
    return {shape.tobytes() for shape in corners - corners[:, :1]}
