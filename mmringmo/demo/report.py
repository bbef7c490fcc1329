"""The demo's report: one HTML file that holds its own pictures."""

import base64
import json
import mimetypes
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mmringmo.files import write_text
from mmringmo.manifest import Manifest
from mmringmo.tasks import TASKS


def write_report(out: Path, results: dict[str, Any]) -> None:
    sections = [_section(task, out / task, results[task]) for task in TASKS if task in results]
    pages = Environment(
        loader=PackageLoader('mmringmo.demo', '.'), autoescape=True, undefined=StrictUndefined
    )
    write_text(out / 'report.html', pages.get_template('report.html').render(sections=sections))


def _section(task: str, folder: Path, result: dict[str, Any]) -> dict[str, Any]:
    run = folder / 'run'
    return {
        'name': task,
        'task': TASKS[task],
        'seconds': result['seconds'],
        'splits': Manifest.load(folder / 'data').splits,
        'scores': json.loads((run / 'scores.json').read_text(encoding='utf-8')),
        'pictures': {p.stem: _inline(p) for p in (*run.glob('*.png'), *run.glob('*.jpg'))},
    }


def _inline(path: Path) -> str:
    content = base64.b64encode(path.read_bytes()).decode()
    return f'data:{mimetypes.guess_type(path)[0]};base64,{content}'
