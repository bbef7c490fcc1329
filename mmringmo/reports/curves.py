"""A run's loss curve."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from mmringmo.files import StrPath, atomic


def read_losses(work_dir: StrPath) -> dict[int, float]:
    """Step -> logged training loss, over a run and its resumptions."""
    logs = sorted(Path(work_dir).glob('*/vis_data/scalars.json'))
    entries = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    return {entry['step']: entry['loss'] for entry in entries if 'loss' in entry}


def save_curve(losses: dict[int, float], path: StrPath) -> None:
    figure = Figure(figsize=(4.4, 2.8), layout='constrained')
    axes = figure.subplots()
    axes.plot(list(losses), list(losses.values()), color='#2563a8')
    axes.set(xlabel='step', ylabel='training loss', ylim=(0, None))
    axes.spines[['top', 'right']].set_visible(False)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=100)
