"""A run's results as tables and as a plot."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from rich import box
from rich.table import Table
from rich.text import Text

from mmringmo.benchmark.measure import Row
from mmringmo.files import StrPath, atomic


def hardware(machine: Mapping[str, Any]) -> str:
    return machine['gpu'] or f'{machine["cpu"]}, threads: {machine["threads"]}'


def table(title: str, rows: Sequence[Row]) -> Table:
    """Speed is the fastest peer's time over the row's, so above 1 is ahead of them all."""
    best = min((row.median_ms for row in rows if row.median_ms and not row.ours), default=None)
    problems = '\n'.join(f'{row.name}: {row.problem}' for row in rows if row.problem)
    result = Table(title=Text(title), caption=Text(problems), box=box.MARKDOWN)
    result.add_column('')
    for heading in 'median ms', 'range', 'speed', 'peak MiB', 'error':
        result.add_column(heading, justify='right')
    for row in rows:
        if row.median_ms is None:
            result.add_row(row.name, 'not timed')
            continue
        result.add_row(
            row.name,
            f'{row.median_ms:.1f}',
            f'{min(row.samples_ms):.1f}-{max(row.samples_ms):.1f}',
            f'{best / row.median_ms:.2f}x' if best else '',
            f'{row.peak_mib:.0f}',
            f'{row.error:.0e}',
        )
    return result


def save_plot(results: Mapping[str, Sequence[Row]], heading: str, path: StrPath) -> None:
    """One panel a case: bars at the medians, with lines over the range."""
    columns = min(len(results), 2)
    lines = -(-len(results) // columns)
    height = 0.9 + 0.26 * max(map(len, results.values()))
    figure = Figure(figsize=(5.5 * columns, 0.4 + lines * height), layout='constrained')
    figure.suptitle(heading, size=10, parse_math=False)
    for i, (title, rows) in enumerate(results.items()):
        axes = figure.add_subplot(lines, columns, i + 1)
        for y, row in enumerate(rows):
            samples = row.samples_ms or [0.0]
            axes.barh(y, row.median_ms or 0, color='#2563a8' if row.ours else '#b4bcc6')
            axes.hlines(y, min(samples), max(samples), color='black', linewidth=1)
            label = f'  {row.median_ms:.1f}' if row.median_ms else '  not timed'
            axes.text(max(samples), y, label, va='center', size=8)
        axes.set_yticks(range(len(rows)), [row.name for row in rows])
        axes.set_title(title, size=10)
        axes.set(xlabel='ms (shorter is faster)', xlim=(0, 1.15 * axes.get_xlim()[1]))
        axes.invert_yaxis()
        axes.spines[['top', 'right']].set_visible(False)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=100)
