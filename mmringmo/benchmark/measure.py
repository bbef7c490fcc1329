"""Checking the contenders of one case, then timing them in turn."""

import math
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import torch
from torch import Tensor

Step = Callable[[], Sequence[Tensor]]

_MIN_SAMPLE = 0.05  # seconds; a shorter step is repeated within its sample


@dataclass(frozen=True)
class Contender:
    """`build` returns the step to time, and the tensors that it should give."""

    name: str
    build: Callable[[], tuple[Step, Sequence[Tensor]]]
    ours: bool = False


@dataclass(frozen=True)
class Case:
    title: str
    contenders: Sequence[Contender]
    tolerance: float


@dataclass
class Row:
    """A contender's result. With a `problem` it was not timed."""

    name: str
    ours: bool
    error: float | None = None
    peak_mib: float | None = None
    samples_ms: list[float] = field(default_factory=list)
    median_ms: float | None = None
    problem: str | None = None


def measure(case: Case, rounds: int, device: torch.device) -> list[Row]:
    """Every round times each contender once, from a new start, so drift favours none of them."""
    rows = [Row(contender.name, contender.ours) for contender in case.contenders]
    ready = []
    for row, contender in zip(rows, case.contenders, strict=True):
        try:
            step = _checked(contender, row, case.tolerance)
            row.peak_mib = peak_bytes(step, device) / 2**20
            ready.append((row, step, math.ceil(_MIN_SAMPLE / _seconds(step, 1, device))))
        except Exception as error:  # a peer may be missing, fail to compile or run out of memory
            row.problem = ' '.join(f'{type(error).__name__}: {error}'.split())[:200]
    for turn in range(rounds * len(ready)):
        row, step, calls = ready[(turn + turn // len(ready)) % len(ready)]
        row.samples_ms.append(1e3 * _seconds(step, calls, device))
        row.median_ms = statistics.median(row.samples_ms)
    return rows


class WrongResult(Exception):
    pass


def _checked(contender: Contender, row: Row, tolerance: float) -> Step:
    """The first tensor, and the others taken together, must be near. The call also warms up."""
    step, expected = contender.build()
    pairs = list(zip(step(), expected, strict=True))
    for group in pairs[:1], pairs[1:]:  # an output would outweigh the gradients that follow it
        size = math.hypot(*(want.float().norm().item() for _, want in group))
        error = math.hypot(*((got.float() - want).norm().item() for got, want in group))
        if not error <= tolerance * size:
            raise WrongResult(f'error {error:.3g} against a norm of {size:.3g}')
        row.error = max(row.error or 0.0, error / (size or 1))
    return step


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
