"""What the segmentation and change scores share: one confusion matrix over all pixels."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from mmringmo.errors import UserError
from mmringmo.evaluation.scores import ScoreMetric, Scores
from mmringmo.files import atomic
from mmringmo.manifest import IGNORE


def percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """100 part / whole, and 0 where there is no whole."""
    return 100 * part / np.maximum(whole, 1)


def class_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Each score of each class, from counts indexed [true][predicted]."""
    hits, true, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    return {
        'IoU': percent(hits, true + predicted - hits),
        'F1': percent(2 * hits, true + predicted),
        'precision': percent(hits, predicted),
        'recall': percent(hits, true),
    }


def accuracy(confusion: np.ndarray, classes: np.ndarray | slice = np.s_[:]) -> float:
    """The share of right pixels among those whose true class is one of `classes`."""
    return float(percent(confusion.diagonal()[classes].sum(), confusion[classes].sum()))


class PixelMetric(ScoreMetric):
    """Pools every labelled pixel, at the ground truth's own size. A subclass sums the matrix up.

    Args:
        output_dir: Also write each predicted mask there, under its ground truth's relative path.
        keep_results: Unused; mmseg's test script passes it with `--out`.
    """

    def __init__(
        self, output_dir: str | None = None, keep_results: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.output_dir = output_dir

    @abstractmethod
    def summarise(self, confusion: np.ndarray) -> Scores:
        """The protocol, the overall scores and their notes."""

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            truth, predicted = sample['gt_sem_seg']['data'], sample['pred_sem_seg']['data']
            path = sample['seg_map_path']
            self.results.append(self._count(truth.to(predicted.device), predicted, path))
            if self.output_dir:
                self._save(predicted, Path(self.output_dir), Path(path))

    def score(self, results: list[np.ndarray]) -> Scores:
        names = self.dataset_meta['classes']
        confusion = np.zeros((len(names), len(names)), np.int64)
        for true, predicted, count in results:
            confusion[true, predicted] += count
        if not confusion.any():
            raise UserError(
                f'{self.dataset_meta["data_root"]} has no labelled pixel to score in '
                f'{self.dataset_meta["splits"]}: all are {IGNORE} (ignored)'
            )
        scores, columns = self.summarise(confusion), class_scores(confusion)
        scores.confusion = confusion.tolist()
        scores.per_class = {
            name: {key: float(v[i]) if confusion[i].any() else None for key, v in columns.items()}
            for i, name in enumerate(names)
        }
        return scores

    def _count(self, truth: torch.Tensor, predicted: torch.Tensor, path: str) -> np.ndarray:
        """The matrix's filled cells as three rows: true class, predicted class, pixels."""
        if truth.shape != predicted.shape:
            raise UserError(
                f'{path} is {tuple(truth.shape)} but its prediction {tuple(predicted.shape)}: '
                'in the test pipeline, put LoadMask after any resizing'
            )
        cells = torch.bincount((truth.long() * 256 + predicted.long()).flatten()).cpu().numpy()
        filled = np.flatnonzero(cells[: IGNORE * 256])
        counts = np.stack([*np.divmod(filled, 256), cells[filled]])
        last = len(self.dataset_meta['classes']) - 1
        for whose, values in (('', counts[0]), ('the prediction for ', counts[1])):
            if (values > last).any():
                raise UserError(
                    f'{whose}{path} holds the value {values.max()}, but the classes are 0 to '
                    f'{last}: score a model on data with the classes that it was trained on'
                )
        return counts

    def _save(self, predicted: torch.Tensor, folder: Path, truth: Path) -> None:
        root = Path(self.dataset_meta['data_root'])
        if folder.resolve() == root.resolve():
            raise UserError(f'predictions would replace the masks in {root}: choose another folder')
        with atomic(folder / truth.relative_to(root)) as partial:
            Image.fromarray(predicted[0].byte().cpu().numpy()).save(partial)
