"""Running the chosen parts, and keeping their results."""

from dataclasses import asdict
from datetime import datetime
from importlib import import_module
from pathlib import Path

import torch
from rich.console import Console

from mmringmo.benchmark.machine import describe
from mmringmo.benchmark.measure import Row, measure
from mmringmo.benchmark.report import hardware, save_plot, table
from mmringmo.benchmark.settings import Settings
from mmringmo.files import StrPath, write_json


def benchmark(settings: Settings, out: StrPath) -> dict[str, list[Row]]:
    """Time on the GPU if there is one, else on the CPU, and print a table a case.

    A new folder in `out` gets `results.json` and `results.png`. They are written after every
    case, so a run that is cut short keeps what it measured.
    """
    device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
    machine, console = describe(device), Console(markup=False, highlight=False)
    folder = Path(out, f'{datetime.now():%Y%m%d_%H%M%S}')
    folder.mkdir(parents=True)
    console.print(hardware(machine))
    console.print(', '.join(f'{name} {version}' for name, version in machine['versions'].items()))
    results = {}
    for part in settings.parts:
        for case in import_module(f'{__package__}.{part}').cases(settings, device):
            with console.status(case.title):
                results[case.title] = measure(case, settings.rounds, device)
            console.print(table(case.title, results[case.title]))
            cases = {title: list(map(asdict, rows)) for title, rows in results.items()}
            record = {'machine': machine, 'settings': asdict(settings), 'cases': cases}
            write_json(folder / 'results.json', record)
            save_plot(results, hardware(machine), folder / 'results.png')
    console.print(f'Results are in {folder}', soft_wrap=True)
    return results
