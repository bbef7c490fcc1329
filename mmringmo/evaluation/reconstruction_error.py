"""The score of pretraining."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from mmringmo.evaluation.scores import ScoreMetric, Scores
from mmringmo.registry import METRICS


@METRICS.register_module()
class ReconstructionError(ScoreMetric):
    """FD-MIM's loss on held-out images, beside that of leaving the zeroed pixels at zero."""

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        self.results += [(float(s['l1']), float(s['l1_unrestored'])) for s in data_samples]

    def score(self, results: list[tuple[float, float]]) -> Scores:
        restored, unrestored = zip(*results, strict=True)
        return Scores(
            protocol=f'mean absolute error of the zeroed pixels of {len(results)} images, in '
            'percent of a standard deviation',
            overall={'L1': 100 * fmean(restored), 'L1 unrestored': 100 * fmean(unrestored)},
        )
