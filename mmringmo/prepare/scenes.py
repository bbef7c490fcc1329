"""What a reader hands to the writer: scenes, with their labels and splits, but no pixels."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from mmringmo.prepare.legend import Legend
    from mmringmo.prepare.source import File


@dataclass
class Objects:
    boxes: np.ndarray  # (N, 4) x1 y1 x2 y2, or (N, 8) corners
    names: list[str]
    difficult: list[bool]
    size: tuple[float, float] | None = None  # the width and height that the label file states


@dataclass
class Scene:
    id: str  # unique within the dataset
    image: File
    split: str | None = None
    image2: File | None = None  # the later date
    label: int | None = None
    label_file: File | None = None  # the mask, or where `objects` came from
    objects: Objects | None = None
    legend: Legend | None = None

    @property
    def names(self) -> set[str]:
        """What `--exclude` may call it."""
        return {self.id, self.image.stem, self.image.stem + self.image.suffix}

    @property
    def images(self) -> list[File]:
        return [self.image, self.image2] if self.image2 else [self.image]


@dataclass
class Findings:
    """What was 'dropped', or 'kept' with a change or a doubt: how often, by reason and file."""

    counts: dict[str, dict[str, Counter[str]]] = field(
        default_factory=lambda: {'dropped': {}, 'kept': {}}
    )

    def add(self, outcome: str, reason: str, file: object, count: int = 1) -> None:
        if count:
            self.counts[outcome].setdefault(reason, Counter())[str(file)] += int(count)


@dataclass
class Listing:
    scenes: list[Scene] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    palette: list[list[int]] = field(default_factory=list)
    bands: tuple[int, ...] | None = None  # where the benchmark fixes them
    settings: dict[str, Any] = field(default_factory=dict)
    partial: list[str] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)

    def drop(self, reason: str, file: object, count: int = 1) -> None:
        self.findings.add('dropped', reason, file, count)
