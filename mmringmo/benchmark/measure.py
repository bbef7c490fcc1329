"""Checking the contenders of one case, then timing them in turn."""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate

import torch
from torch import Tensor

from mmringmo.benchmark.settings import CASE_SECONDS, MAX_ROUNDS, MIN_ROUNDS

Step = Callable[[], object]

# Against fp32. In fp32 itself a GPU's convolutions use tf32.
TOLERANCES = {torch.float32: 0.01, torch.float16: 0.03, torch.bfloat16: 0.1}
_MIN_SAMPLE = 0.05  # seconds


@dataclass(frozen=True)
class Trial:
    """A step that has run at least once, and has given the right result."""

    step: Step
    error: float | None = None  # relative, where the check is not exact
    calls: int | None = 1  # in a sample; None repeats a short step for about `_MIN_SAMPLE`
    reset: Step = lambda: None  # runs before each sample, untimed
    figures: Callable[[], dict[str, float]] = dict  # more columns, read after each sample


@dataclass(frozen=True)
class Contender:
    name: str
    build: Callable[[], Trial]
    ours: bool = False


@dataclass(frozen=True)
class Case:
    title: str
    contenders: Sequence[Contender]
    notes: Sequence[str] = ()
    tensors: bool = True  # whether the work holds its memory in tensors, which can be counted
    shares: bool = False  # whether the other contenders are parts of the last one


@dataclass
class Row:
    """A contender's result. With a `problem` it has no time."""

    name: str
    ours: bool
    error: float | None = None
    peak_mib: float | None = None
    samples_ms: list[float] = field(default_factory=list)
    median_ms: float | None = None
    figures: dict[str, list[float]] = field(default_factory=dict)
    problem: str | None = None


class WrongResult(Exception):
    pass


def checked_error(got: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float) -> float:
    """The larger relative error of the first tensor, and of the others taken together."""
    pairs, worst = list(zip(got, expected, strict=True)), 0.0
    for group in pairs[:1], pairs[1:]:  # an output would outweigh the gradients that follow it
        size = math.hypot(*(want.float().norm().item() for _, want in group))
        error = math.hypot(*((have.float() - want).norm().item() for have, want in group))
        if not error <= tolerance * size:
            raise WrongResult(f'error {error:.3g} against a norm of {size:.3g}')
        worst = max(worst, error / (size or 1))
    return worst


def measure(case: Case, rounds: int | None, device: torch.device) -> list[Row]:
    """Every round times each contender once, from a new start, so drift favours none of them."""
    rows = [Row(contender.name, contender.ours) for contender in case.contenders]
    ready = []
    for row, contender in zip(rows, case.contenders, strict=True):
        with recording_failure(row):
            trial = contender.build()
            row.error = trial.error
            if case.tensors:
                row.peak_mib = peak_bytes(trial.step, device) / 2**20
            calls = trial.calls or math.ceil(_MIN_SAMPLE / _seconds(trial.step, 1, device))
            ready.append((row, trial, calls))

    start = time.perf_counter()
    for done in range(rounds or MAX_ROUNDS):
        if not rounds and done >= MIN_ROUNDS and time.perf_counter() - start > CASE_SECONDS:
            break
        for turn in range(len(ready)):
            row, trial, calls = ready[(done + turn) % len(ready)]
            if not row.problem:
                with recording_failure(row):
                    _sample(row, trial, calls, device)
    return rows


@contextmanager
def recording_failure(row: Row) -> Iterator[None]:
    """A peer may be missing, lack an operator, fail to compile or run out of memory."""
    try:
        yield
    except Exception as error:
        row.problem = ' '.join(f'{type(error).__name__}: {error}'.split())[:200]
        row.median_ms, row.samples_ms = None, []


def _sample(row: Row, trial: Trial, calls: int, device: torch.device) -> None:
    trial.reset()
    row.samples_ms.append(1e3 * _seconds(trial.step, calls, device))
    row.median_ms = statistics.median(row.samples_ms)
    for name, value in trial.figures().items():
        row.figures.setdefault(name, []).append(value)


def _seconds(step: Step, calls: int, device: torch.device) -> float:
    wait = torch.cuda.synchronize if device.type == 'cuda' else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(calls):
        step()
    wait()
    return (time.perf_counter() - start) / calls


def peak_bytes(step: Step, device: torch.device) -> int:
    """The most tensor memory that one call holds at once, beyond what was there before it."""
    if device.type == 'cuda':
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return torch.cuda.max_memory_allocated() - before
    os.environ.setdefault('KINETO_LOG_LEVEL', '5')  # or it reports the lack of a GPU as an error
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        step()
    events = [event for event in profile.kineto_results.events() if event.name() == '[memory]']
    events.sort(key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events), default=0)
