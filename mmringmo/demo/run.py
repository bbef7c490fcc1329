"""Generating, preparing, training and scoring each task, through the code that real runs use."""

import json
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmringmo.demo.report import write_report
from mmringmo.demo.scenes import SOURCES, write_source
from mmringmo.engine.config import Options, load_config
from mmringmo.engine.run import test, train
from mmringmo.errors import UserError
from mmringmo.files import StrPath, write_json
from mmringmo.manifest import MANIFEST
from mmringmo.prepare import prepare
from mmringmo.reports.curves import read_losses, save_curve
from mmringmo.tasks import TASKS

SCENES = 300  # for each task
MARKER = '.mmringmo-demo'
STARTS_FROM = {'classify': 'pretrain'}
_QUIET = {'log_level': 'ERROR', 'default_hooks.logger.interval': 10}


def run_demo(out: StrPath, tasks: Sequence[str] = tuple(TASKS)) -> dict[str, Any]:
    """Run `tasks` into `out`, and write `report.html` and `results.json` there.

    Tasks that an earlier demo finished in `out` are kept, and an interrupted one resumes.
    """
    out = Path(out).resolve()
    if not (out / MARKER).exists() and out.exists() and any(out.iterdir()):
        raise UserError(f'{out} holds other files: give --out a new or empty folder')
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).touch()

    record = out / 'results.json'
    results = json.loads(record.read_text(encoding='utf-8')) if record.is_file() else {}
    wanted = {*tasks, *(STARTS_FROM[task] for task in tasks if task in STARTS_FROM)}
    for task in filter(wanted.__contains__, TASKS):
        if task not in results or not Path(results[task]['checkpoint']).is_file():
            print(f'{task}: training on synthetic scenes', flush=True)
            init = results[STARTS_FROM[task]]['checkpoint'] if task in STARTS_FROM else None
            results[task] = _run_task(task, out / task, init)
            write_json(record, results)
        metric, result = TASKS[task].metric, results[task]
        print(f'{task}: {metric} {result["metrics"][metric]:.1f} after {result["seconds"]:.0f} s')
    write_report(out, results)
    return results


def _run_task(task: str, folder: Path, init: str | None) -> dict[str, Any]:
    start = time.perf_counter()
    source, data, work_dir = folder / 'source', folder / 'data', folder / 'run'
    if not (data / MANIFEST).is_file():
        shutil.rmtree(data, ignore_errors=True)
        write_source(task, source, SCENES)
        prepare(SOURCES[task].kind, source, data, **SOURCES[task].options)

    options = Options(data, work_dir, init=init, resume=True, cfg_options=_QUIET)
    cfg = load_config(f'demo_{task}.py', options)
    checkpoint = train(cfg)
    scores = test(cfg, checkpoint)
    assert scores is not None
    save_curve(read_losses(work_dir), work_dir / 'loss.png')
    return {
        'checkpoint': str(checkpoint),
        'metrics': scores.overall,
        'seconds': time.perf_counter() - start,
    }
