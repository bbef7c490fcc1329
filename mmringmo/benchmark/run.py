"""Running the chosen parts, and keeping their results."""

import gc
import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from datetime import datetime
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from mmringmo.benchmark.machine import describe
from mmringmo.benchmark.measure import Row, measure, recording_failure
from mmringmo.benchmark.report import Result, hardware, introduction, markdown, save_plot
from mmringmo.benchmark.settings import Settings
from mmringmo.files import StrPath, write_json, write_text


def benchmark(settings: Settings, out: StrPath) -> list[Result]:
    """Time on the GPU if there is one, else on the CPU, and print a table a case.

    A new folder in `out` gets `results.md`, `results.json` and `results.png`. The first two are
    written after every case, so a run that is cut short keeps what it measured.
    """
    device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
    machine = describe(device)
    folder = Path(out, f'{datetime.now():%Y%m%d_%H%M%S}')
    folder.mkdir(parents=True)
    results: list[Result] = []
    text = [introduction(machine)]
    print(text[-1], flush=True)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.WARNING)  # building a model logs a line for each parameter
        for part in dict.fromkeys(settings.parts):
            for result in _results(part, settings, device, scratch):
                results.append(result)
                text.append(markdown(result))
                print(text[-1], flush=True)
                cases = list(map(asdict, results))
                record = {'machine': machine, 'settings': asdict(settings), 'cases': cases}
                write_json(folder / 'results.json', record)
                write_text(folder / 'results.md', '\n'.join(text))
    save_plot(results, hardware(machine), folder / 'results.png')
    print(f'Results are in {folder}')
    return results


def _results(
    part: str, settings: Settings, device: torch.device, scratch: Path
) -> Iterator[Result]:
    """A part that fails outside its contenders gets a row that says why, and the run goes on."""
    failure = Row('ours', ours=True)
    with recording_failure(failure):
        for case in import_module(f'{__package__}.{part}').cases(settings, device, scratch):
            rows = measure(case, settings.rounds, device)
            result = Result(case.title, rows, case.notes, case.shares)
            del case
            gc.collect()  # its models, and the workers of its loader
            yield result
    if failure.problem:
        yield Result(part, [failure])
