"""The start-up part: how long the command line takes to answer."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from mmringmo.benchmark.measure import Case, Contender, Trial, WrongResult
from mmringmo.benchmark.settings import Settings


def cases(settings: Settings, device: torch.device, scratch: Path) -> Iterator[Case]:
    contenders = [
        Contender('python -m mmringmo --help', partial(_build, '-m', 'mmringmo', '--help'), True),
        Contender('Python alone', partial(_build, '-c', 'print("usage")')),
    ]
    yield Case('start-up', contenders, tensors=False)


def _build(*arguments: str) -> Trial:
    step = partial(subprocess.check_output, [sys.executable, *arguments], text=True)
    if not (printed := step()).startswith('usage'):
        raise WrongResult(f'it printed {printed!r}')
    return Trial(step)
