"""Running one job per scene on all cores. GDAL, Pillow and NumPy work outside Python's lock."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from mmringmo.errors import UserError

MAX_FAULTS = 10
Item = TypeVar('Item')
Result = TypeVar('Result')


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count()
    return min(cores or 1, 16)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields the function that advances it. It shows on a terminal only."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))


def run_all(
    job: Callable[[Item], Result], items: Sequence[Item], title: str, workers: int
) -> Iterator[tuple[Item, Result]]:
    """Yield results as they come. Faults are gathered, so that one message names several files."""
    waiting, faults = iter(items), []
    with progress_bar(title, len(items)) as advance, ThreadPoolExecutor(workers) as pool:
        running = {pool.submit(job, item): item for item in islice(waiting, 2 * workers)}
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                item = running.pop(future)
                try:
                    result = future.result()
                except UserError as fault:
                    faults.append(str(fault))
                else:
                    yield item, result
                advance(1)
                if len(faults) < MAX_FAULTS:
                    running |= {pool.submit(job, item): item for item in islice(waiting, 1)}
    if faults:
        more = ['There may be more such files.'] * (len(faults) >= MAX_FAULTS)
        raise UserError('\n'.join(sorted(faults)[:MAX_FAULTS] + more))
