"""What every metric reports, and the base class that prints it."""

import io
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mmringmo.manifest import Manifest


@dataclass
class Scores:
    """Scores in percent. None stands for a class that has no ground truth."""

    protocol: str
    overall: dict[str, float]
    per_class: dict[str, dict[str, float | None]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # whatever limits comparison with other scores
    confusion: list[list[int]] | None = None  # [true][predicted], in the order of `per_class`

    def __str__(self) -> str:
        console = Console(file=io.StringIO(), width=120, markup=False, emoji=False, record=True)
        console.print(f'Protocol: {self.protocol}', soft_wrap=True)
        if self.per_class:
            table = Table('class', *next(iter(self.per_class.values())))
            for name, row in self.per_class.items():
                table.add_row(Text(name), *('-' if v is None else f'{v:.2f}' for v in row.values()))
            console.print(table)
        console.print('  '.join(f'{k}: {v:.2f}' for k, v in self.overall.items()), soft_wrap=True)
        for note in self.notes:
            console.print(f'Note: {note}', soft_wrap=True)
        return console.export_text().rstrip()


class ScoreMetric(BaseMetric):
    """A metric that names its protocol. `scores` holds its last result, on the main process."""

    default_prefix = ''
    scores: Scores | None = None

    @property
    def manifest(self) -> Manifest:
        return Manifest.load(self.dataset_meta['data_root'])

    @abstractmethod
    def score(self, results: list[Any]) -> Scores:
        """Score what `process` collected: exactly one result for each sample."""

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        self.scores = self.score(results)
        manifest = self.manifest
        self.scores.notes += manifest.partial
        if not manifest.holds_out(self.dataset_meta.get('splits', ())):
            self.scores.notes.append('These images are training data: this is no held-out score.')
        print_log(f'\n{self.scores}', logger='current')
        return dict(self.scores.overall)
