"""A run's results as Markdown and as a plot."""

import io
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table

from mmringmo.benchmark.measure import Row
from mmringmo.files import StrPath, atomic


@dataclass
class Result:
    """The rows of a case."""

    title: str
    rows: list[Row]
    notes: Sequence[str] = ()
    shares: bool = False


def hardware(machine: Mapping[str, Any]) -> str:
    cpu = f'{machine["cpu"]}, threads: {machine["threads"]}'
    return f'{machine["gpu"]}; {cpu}' if machine['gpu'] else cpu


def introduction(machine: Mapping[str, Any]) -> str:
    versions = ', '.join(f'{name} {version}' for name, version in machine['versions'].items())
    return f'{hardware(machine)}. {versions}.\n'


def markdown(result: Result) -> str:
    """The title, a table of the columns that have a value, and the notes."""
    cells = [_cells(row, result) for row in result.rows]
    headings = list(dict.fromkeys(heading for row in cells for heading in row))
    table = Table('', box=box.MARKDOWN)
    for heading in headings:
        table.add_column(heading, justify='right')
    for row, values in zip(result.rows, cells, strict=True):
        table.add_row(row.name, *(values.get(heading, '') for heading in headings))
    text = io.StringIO()
    Console(file=text, width=300, markup=False, emoji=False, color_system=None).print(table)

    problems = [f'{row.name}: `{row.problem}`' for row in result.rows if row.problem]
    notes = '\n'.join(f'- {note}' for note in (*result.notes, *problems))
    return '\n\n'.join(filter(None, [f'### {result.title}', text.getvalue().strip(), notes])) + '\n'


def _cells(row: Row, result: Result) -> dict[str, str]:
    if row.median_ms is None:
        return {'median ms': 'not timed'}
    cells = {
        'median ms': f'{row.median_ms:.1f}',
        'range': f'{min(row.samples_ms):.1f}-{max(row.samples_ms):.1f}',
        'n': str(len(row.samples_ms)),
    }
    if result.shares:
        if whole := result.rows[-1].median_ms:
            cells['share'] = f'{row.median_ms / whole:.1%}'
    elif ours := [other.median_ms for other in result.rows if other.ours and other.median_ms]:
        cells['time / ours'] = f'{row.median_ms / min(ours):.2f}x'
    if row.peak_mib:  # a CUDA graph allocates nothing when it is replayed
        cells['peak MiB'] = f'{row.peak_mib:.0f}'
    cells |= {name: f'{statistics.mean(values):.1f}' for name, values in row.figures.items()}
    if row.error is not None:
        cells['error'] = f'{row.error:.0e}'
    return cells


def save_plot(results: Sequence[Result], heading: str, path: StrPath) -> None:
    """One panel a case: bars at the medians, with lines over the range."""
    columns = min(len(results), 2 if len(results) < 9 else 3)
    lines = -(-len(results) // columns)
    height = 0.9 + 0.26 * max(len(result.rows) for result in results)
    figure = Figure(figsize=(6 * columns, 0.4 + lines * height), layout='constrained')
    figure.suptitle(heading, size=10, parse_math=False)
    for i, result in enumerate(results):
        axes, rows = figure.add_subplot(lines, columns, i + 1), result.rows
        for y, row in enumerate(rows):
            samples = row.samples_ms or [0.0]
            axes.barh(y, row.median_ms or 0, color='#2563a8' if row.ours else '#b4bcc6')
            axes.hlines(y, min(samples), max(samples), color='black', linewidth=1)
            label = f'  {row.median_ms:.1f}' if row.median_ms else '  not timed'
            axes.text(max(samples), y, label, va='center', size=8)
        axes.set_yticks(range(len(rows)), [row.name for row in rows])
        axes.set_title(result.title, size=9)
        axes.set(xlabel='ms (shorter is faster)', xlim=(0, 1.15 * axes.get_xlim()[1]))
        axes.invert_yaxis()
        axes.spines[['top', 'right']].set_visible(False)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=100)
