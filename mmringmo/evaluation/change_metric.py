"""Change detection scores, as LEVIR-CD's papers report them."""

import numpy as np

from mmringmo.evaluation.pixel_metric import PixelMetric, accuracy, class_scores
from mmringmo.evaluation.scores import Scores
from mmringmo.registry import METRICS

CHANGED = 1


@METRICS.register_module()
class ChangeMetric(PixelMetric):
    """F1, IoU, precision and recall of the change class alone, and OA."""

    def summarise(self, confusion: np.ndarray) -> Scores:
        manifest, columns = self.manifest, class_scores(confusion)
        benchmark = 'LEVIR-CD: ' if manifest.kind == 'levir-cd' else ''
        # Larger tiles give more context, and higher scores.
        tile = manifest.settings.get('tile')
        protocol = (
            f'{benchmark}F1, IoU, precision and recall of the change class, and OA, pooled over '
            f'all labelled pixels of {" + ".join(self.dataset_meta["splits"])}'
        ) + (f', predicted in tiles of up to {tile} px' if tile else '')
        overall = {
            key: float(columns[key][CHANGED]) for key in ('F1', 'IoU', 'precision', 'recall')
        }
        scores = Scores(protocol, {**overall, 'OA': accuracy(confusion)})
        if not confusion[CHANGED].any():
            scores.notes.append('No pixel is labelled as changed, so only OA says anything.')
        return scores
