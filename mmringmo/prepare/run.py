"""The steps of `prepare`, in order."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import rasterio

from mmringmo.errors import UserError
from mmringmo.files import StrPath, write_text
from mmringmo.manifest import MANIFEST, Bands, Manifest
from mmringmo.prepare.bands import common_bands, measured_bands, moments
from mmringmo.prepare.folder import Journal, check_free, unfinished
from mmringmo.prepare.indexes import write_indexes
from mmringmo.prepare.kinds import KINDS, Kind
from mmringmo.prepare.options import Options, flag
from mmringmo.prepare.parallel import default_workers, run_all
from mmringmo.prepare.protocol import assign_splits, select_scenes
from mmringmo.prepare.scenes import Listing, Scene
from mmringmo.prepare.source import OTHER_IMAGES, open_source
from mmringmo.prepare.summary import FINDINGS
from mmringmo.prepare.survey import Survey, survey_scene
from mmringmo.prepare.writer import Plan, Written, write_scene
from mmringmo.reports.contact_sheet import write_contact_sheet
from mmringmo.reports.draw import default_palette

_BLOCK_CACHE_BYTES = 2**26  # per worker; GDAL would take 5 % of the machine's memory


def prepare(
    kind: str, src: StrPath, out: StrPath, *, workers: int | None = None, **options: Any
) -> Manifest:
    """Turn the folder or zip archive `src` into the prepared folder `out`.

    `options` are the fields of `Options`. An interrupted run goes on where it stopped, and a
    finished one is not repeated.
    """
    spec, chosen = _check_options(kind, options)
    if workers is not None and workers < 1:
        raise UserError(f'--workers must be at least 1, not {workers}')
    workers = workers or default_workers()
    src, out = Path(src).absolute(), Path(out).absolute()
    if src.resolve().is_relative_to(out.resolve()):
        raise UserError(f'{out} is or holds the source: name another folder to write to')
    check_free(out)

    with open_source(src) as source, rasterio.Env(GDAL_CACHEMAX=workers * _BLOCK_CACHE_BYTES):
        listing = spec.read(source, chosen)
        for file in source.find(*OTHER_IMAGES):
            listing.drop('images in a format that is not read', file)
        unlabelled = select_scenes(listing, spec, chosen)
        scenes = listing.scenes + unlabelled
        # The scenes' stamps cover what a legend says.
        given = {'kind': kind, **asdict(replace(chosen, legend=None))}
        settings = json.dumps({k: v for k, v in given.items() if v is not None}, default=str)
        fingerprint = _digest(settings, listing.classes, [_stamp(scene) for scene in scenes])
        if (out / MANIFEST).is_file():
            return _finished(out, fingerprint)

        surveys = _survey(scenes, listing, spec, chosen, workers)
        digests = {name: survey.digest for name, survey in surveys.items() if survey.digest}
        roles = assign_splits(listing, spec, chosen, digests, has_test=bool(unlabelled))
        _note_twins(listing, digests)
        training = [surveys[scene.id] for scene in scenes if scene.split in roles['train']]
        bands = _bands(list(surveys.values()), training, workers)
        tile, overlap = chosen.tile or 0, chosen.overlap or 0
        plan = Plan(spec.task, listing.classes, bands, tile, overlap, roles['val'] + roles['test'])

        with unfinished(out, settings) as journal:
            written = _write(scenes, surveys, plan, out, journal, workers)
            for scene in scenes:
                for outcome, reason, count in written[scene.id].findings:
                    listing.findings.add(outcome, reason, scene.image, count)
                if scene.id in digests:
                    written[scene.id].records[0]['digest'] = digests[scene.id]
            splits = write_indexes(out, scenes, written, plan)

            if chosen.bands:
                listing.settings.setdefault('bands', list(chosen.bands))
                counts = {header.count for s in surveys.values() for header in s.headers}
                listing.settings['source_bands'] = sorted(counts)
            if spec.task != 'classify':
                listing.settings |= {'tile': tile, 'overlap': overlap}
            palette = listing.palette or default_palette(len(listing.classes))
            manifest = Manifest(kind, spec.task, listing.classes, splits, roles, bands, palette)
            manifest.partial, manifest.settings = listing.partial, listing.settings
            manifest.fingerprint = fingerprint
            write_text(out / FINDINGS, json.dumps(listing.findings.counts, indent=2) + '\n')
            write_contact_sheet(out, manifest)
            manifest.save(out)
    return manifest


def _check_options(kind: str, options: dict[str, Any]) -> tuple[Kind, Options]:
    if kind not in KINDS:
        raise UserError(f'{kind!r} is no kind of source: choose from {", ".join(KINDS)}')
    spec = KINDS[kind]
    options = {name: value for name, value in options.items() if value is not None}
    taken = [f.name for f in fields(Options) if f.name in f'seed exclude {spec.options}'.split()]
    if extra := sorted(options.keys() - set(taken)):
        raise UserError(f'{kind} takes no {flag(extra[0])}; it takes {", ".join(map(flag, taken))}')

    tile = options.setdefault('tile', spec.tile)
    overlap = options.setdefault('overlap', spec.overlap * tile // (spec.tile or 1))
    chosen = Options(**options)
    if overlap and not 0 < overlap <= 0.75 * tile:
        raise UserError(f'--overlap must be from 0 to 3/4 of --tile {tile}, not {overlap}')
    bands = chosen.bands
    if (
        bands is not None
        and kind != 'potsdam'
        and (isinstance(bands, str) or min(bands or [0]) < 1)
    ):
        raise UserError(f'--bands takes band numbers from 1, such as 3,2,1, not {bands!r}')
    return spec, chosen


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def _stamp(scene: Scene) -> str:
    """Changes with anything in the source that the scene's output depends on."""
    files = [(f.size, f.version) for f in (*scene.images, scene.label_file) if f]
    return _digest(scene.id, scene.split, scene.label, scene.legend, files)


def _finished(out: Path, fingerprint: str) -> Manifest:
    manifest = Manifest.load(out)
    if manifest.fingerprint != fingerprint:
        raise UserError(
            f'{out} was prepared from other data or with other settings ({manifest.kind}, '
            f'{manifest.settings}): delete it, or name another folder'
        )
    return manifest


def _survey(
    scenes: Sequence[Scene], listing: Listing, spec: Kind, options: Options, workers: int
) -> dict[str, Survey]:
    bands: Any = listing.bands or options.bands or ((1, 2, 3) if spec.expected else None)

    def job(scene: Scene) -> Survey:
        survey = survey_scene(scene, bands, options.tile or 0)
        if survey.misfit and not spec.expected:
            raise UserError(survey.misfit)
        return survey

    done = {scene.id: survey for scene, survey in run_all(job, scenes, 'Checking', workers)}
    for scene in scenes:
        if done[scene.id].misfit:  # a benchmark's published labels are scored as they are
            reason = "label files that state another size than their image's"
            listing.findings.add('kept', reason, scene.label_file)
    return {scene.id: done[scene.id] for scene in scenes}


def _note_twins(listing: Listing, digests: dict[str, str]) -> None:
    twins = defaultdict(list)
    for scene in listing.scenes if digests else ():
        twins[digests[scene.id]].append(scene)
    for first, *others in twins.values():
        for scene in others:
            where = 'the same split' if scene.split == first.split else 'ANOTHER split'
            listing.findings.add('kept', f'images identical to one in {where}', scene.image)


def _bands(surveys: Sequence[Survey], training: Sequence[Survey], workers: int) -> Bands:
    count, dtype = common_bands(header for survey in surveys for header in survey.headers)
    if (count, dtype) == (3, 'uint8'):
        return Bands()
    headers = [header for survey in training for header in survey.headers]
    done = {header.file: total for header, total in run_all(moments, headers, 'Measuring', workers)}
    # In a fixed order, so that a second run gets the same bits.
    total: Any = sum(done[header.file] for header in headers)
    return measured_bands(total, dtype, headers[0].file)


def _write(
    scenes: Sequence[Scene],
    surveys: dict[str, Survey],
    plan: Plan,
    out: Path,
    journal: Journal,
    workers: int,
) -> dict[str, Written]:
    shared = _digest(plan)
    keys = {s.id: _digest(shared, _stamp(s), surveys[s.id].headers[0].bands) for s in scenes}
    written = {}
    for name, key in keys.items():
        earlier = journal.results.get(name)
        if earlier and earlier['key'] == key:
            result = Written(**earlier['written'])
            if all((out / file).is_file() for file in result.files()):
                written[name] = result

    def job(scene: Scene) -> Written:
        return write_scene(scene, surveys[scene.id].headers, plan, out)

    waiting = [scene for scene in scenes if scene.id not in written]
    # Their files are about to be overwritten, so what the journal says of them no longer holds.
    for scene in waiting:
        if scene.id in journal.results:
            journal.add(scene.id, None)
    for scene, result in run_all(job, waiting, 'Writing', workers):
        journal.add(scene.id, {'key': keys[scene.id], 'written': vars(result)})
        written[scene.id] = result
    return written
