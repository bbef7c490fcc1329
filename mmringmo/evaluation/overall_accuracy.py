"""The score of scene classification."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmringmo.evaluation.scores import ScoreMetric, Scores
from mmringmo.registry import METRICS


@METRICS.register_module()
class OverallAccuracy(ScoreMetric):
    """Overall accuracy (OA), the accuracy of each class, and the confusion matrix."""

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        self.results += [(int(s['gt_label']), int(s['pred_label'])) for s in data_samples]

    def score(self, results: list[tuple[int, int]]) -> Scores:
        classes = self.dataset_meta['classes']
        confusion = np.zeros((len(classes), len(classes)), int)
        np.add.at(confusion, tuple(np.transpose(results)), 1)
        hits, totals = confusion.diagonal().tolist(), confusion.sum(1).tolist()
        return Scores(
            protocol=f'overall accuracy on {len(results)} images of {len(classes)} classes',
            overall={'OA': 100 * sum(hits) / sum(totals)},
            per_class={
                name: {'accuracy': 100 * hit / total if total else None}
                for name, hit, total in zip(classes, hits, totals, strict=True)
            },
            confusion=confusion.tolist(),
        )
