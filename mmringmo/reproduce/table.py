"""Our rows beside the paper's, as a Markdown table."""

from dataclasses import dataclass
from statistics import fmean, stdev


@dataclass
class Row:
    dataset: str
    paper: dict[str, float]
    ours: dict[str, list[float]]  # one score per seed


@dataclass
class Comparison:
    name: str  # of our rows, with whatever keeps them from being comparable
    rows: list[Row]
    cost: tuple[int, int]  # parameters, FLOPs
    paper_cost: tuple[int, int]
    notes: list[str]

    def __str__(self) -> str:
        lines = [['Dataset', 'Model', *self.rows[0].paper, 'Parameters', 'FLOPs']]
        for row in self.rows:
            paper = [f'{score:g}' for score in row.paper.values()]
            ours = [_spread(scores) for scores in row.ours.values()]
            lines.append([row.dataset, 'RingMo-lite (paper)', *paper, *_cost(*self.paper_cost)])
            lines.append([row.dataset, self.name.replace('|', r'\|'), *ours, *_cost(*self.cost)])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ['-' * width for width in widths])
        table = [f'| {" | ".join(map(str.ljust, line, widths))} |' for line in lines]
        return '\n'.join([*table, '', *(f'- {note}' for note in self.notes)])


def _spread(scores: list[float]) -> str:
    if len(scores) == 1:
        return f'{scores[0]:.2f} (1 seed)'
    return f'{fmean(scores):.2f} ± {stdev(scores):.2f} ({len(scores)} seeds)'


def _cost(parameters: int, flops: int) -> tuple[str, str]:
    return f'{parameters / 1e6:.3f}M', f'{flops / 1e9:.2f}G'
