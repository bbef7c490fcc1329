"""The confusion-matrix picture."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from mmringmo.files import StrPath, atomic

MAX_NAMED = 60  # past this many classes, names and figures no longer fit


def save_confusion(counts: Sequence[Sequence[int]], classes: Sequence[str], path: StrPath) -> None:
    """Draw `counts[true][predicted]` as the percentage of each true class."""
    matrix = np.asarray(counts, float)
    percent = 100 * matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    side = 2.5 + 0.36 * min(len(classes), MAX_NAMED)
    figure = Figure(figsize=(side, side), layout='constrained')
    axes = figure.subplots()
    axes.imshow(percent, cmap='Blues', vmin=0, vmax=100)
    axes.set(xlabel='predicted', ylabel='true', title='% of each true class')
    if len(classes) <= MAX_NAMED:
        axes.set_xticks(range(len(classes)), classes, rotation=90, parse_math=False)
        axes.set_yticks(range(len(classes)), classes, parse_math=False)
        for (row, column), value in np.ndenumerate(percent):
            if value:
                text = f'{value:.0f}' if value >= 1 else '<1'
                colour = 'white' if value > 50 else 'black'
                axes.text(column, row, text, ha='center', va='center', color=colour, size=8)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=100)
