"""Running a benchmark's trainings and tests, each at most once."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import barrier, is_main_process

from mmringmo.engine import run
from mmringmo.engine.config import Options, load_config
from mmringmo.engine.processes import failing_together, join_processes, processes
from mmringmo.engine.schedule import run_length
from mmringmo.errors import UserError
from mmringmo.files import StrPath, write_json, write_text
from mmringmo.manifest import Manifest
from mmringmo.reproduce.benchmarks import BENCHMARKS, index_entry
from mmringmo.reproduce.cost import count_cost
from mmringmo.reproduce.table import Comparison, Row
from mmringmo.tasks import TASKS

RESULT = 'result.json'  # of one run; a later test in its folder replaces scores.json


def reproduce(
    benchmark: str,
    out: StrPath,
    options: Options,
    recipe: str = 'paper',
    seeds: int | None = None,
) -> Comparison:
    """Train and test `benchmark` on `options.data`, continuing whatever `out` already holds."""
    out, spec = Path(out), BENCHMARKS[benchmark]
    manifest = Manifest.load(options.data or '.')
    if manifest.kind != benchmark:
        raise UserError(f'{options.data} was prepared as {manifest.kind}, not as {benchmark}')
    if not manifest.roles['test']:
        raise UserError(f'{options.data} has no test images: prepare it with a lower --train-ratio')
    paper, config = index_entry(benchmark, 'paper'), index_entry(benchmark, recipe)['Name']
    cfg = load_config(config, options)
    join_processes(cfg)
    with failing_together():
        _claim(out, config, options, manifest)

    seeds = seeds or spec.seeds
    rows, notes = [], []
    for result in paper['Results']:
        share = result.get('Training share')
        runs = [_run(config, options, out, share, seed) for seed in range(seeds)]
        figures = {key.removesuffix(' (paper)'): v for key, v in result['Metrics'].items()}
        label = result['Dataset'] + (f', {share:.0%} training' if share else '')
        rows.append(Row(label, figures, {k: [r['overall'][k] for r in runs] for k in figures}))
        notes += [f'{label}: {runs[0]["protocol"]}.', *(n for r in runs for n in r['notes'])]

    limits = _departures(
        cfg, load_config(config, replace(options, epochs=None, iters=None)), options
    )
    if manifest.partial:
        limits.insert(0, 'partial data')
    if seeds < spec.seeds:
        limits.append(f"{seeds} of the paper's {spec.seeds} seeds")
    start = cfg.model.backbone.get('init_cfg')
    notes += [
        f'Ours starts from {start["checkpoint"] if start else "random weights"}; the paper from '
        'FD-MIM on 150,000 images that are not public.',
        f'Our FLOPs are the multiply-adds of matrix products and convolutions at {spec.input_size} '
        'px. The paper uses other counters and sizes, and counts classifiers with 1000 classes.',
        spec.caveat,
    ]
    comparison = Comparison(
        name=f'ours ({"; ".join([f"{recipe} recipe", *limits])})',
        rows=rows,
        cost=count_cost(cfg, TASKS[manifest.task], spec.input_size),
        paper_cost=(paper['Metadata']['Parameters (paper)'], paper['Metadata']['FLOPs (paper)']),
        notes=list(dict.fromkeys(filter(None, notes))),
    )
    if is_main_process():
        write_json(out / 'results.json', asdict(comparison))
        write_text(out / 'table.md', f'{comparison}\n')
    return comparison


def _claim(out: Path, config: str, options: Options, manifest: Manifest) -> None:
    """Runs with other settings or data must not end up in one table."""
    settings = {**asdict(options), 'config': config, 'data': asdict(manifest), 'launcher': None}
    settings = json.loads(json.dumps(settings, default=str))
    record = out / 'settings.json'
    if record.is_file() and [*out.glob('*/*.pth'), *out.glob(f'*/{RESULT}')]:
        earlier = json.loads(record.read_text(encoding='utf-8'))
        if changed := [key for key in settings if settings[key] != earlier.get(key)]:
            raise UserError(
                f'{out} holds runs with other values of {", ".join(changed)} (see {record.name}): '
                'repeat those, or give another --out'
            )
    elif is_main_process():
        if not record.is_file() and out.exists() and any(out.iterdir()):
            raise UserError(f'{out} is not empty: give another --out')
        write_json(record, settings)


def _run(config: str, options: Options, out: Path, share: float | None, seed: int) -> Any:
    folder = out / (f'train-{100 * share:.0f}_seed-{seed}' if share else f'seed-{seed}')
    scores = folder / RESULT
    if not scores.is_file():
        entries = dict(options.cfg_options)
        for role in ('train', 'test') if share else ():
            entries[f'{role}_dataloader.dataset.resplit'] = dict(ratio=share, seed=seed)
        options = replace(options, work_dir=folder, seed=seed, resume=True, cfg_options=entries)
        cfg = load_config(config, options)
        if found := run.test(cfg, run.train(cfg)):
            write_json(scores, asdict(found))
        barrier()
    return json.loads(scores.read_text(encoding='utf-8'))


def _departures(cfg: Config, recipe: Config, options: Options) -> list[str]:
    """How the run differs from its recipe."""
    found = []
    if (ours := run_length(cfg)) != (full := run_length(recipe)):
        found.append(f'{"shortened" if ours < full else "longer"} schedule: {ours} of {full} steps')
    if processes(cfg) > 1:
        found.append(f'{processes(cfg)} processes')
    named = {
        k: v for k in ('init', 'hf_branch', 'batch_size', 'precision') if (v := getattr(options, k))
    }
    return found + [f'{key}={value}' for key, value in (named | options.cfg_options).items()]
