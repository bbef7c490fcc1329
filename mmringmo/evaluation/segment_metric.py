"""Semantic segmentation scores, by the protocol of the data's benchmark."""

import numpy as np

from mmringmo.evaluation.pixel_metric import PixelMetric, accuracy, class_scores
from mmringmo.evaluation.scores import Scores
from mmringmo.names import name_key
from mmringmo.registry import METRICS

# By kind of data: the protocol, and the class that some papers leave out.
PROTOCOLS = {
    'isaid': (
        'iSAID on {splits}, each labelled pixel once; mIoU, mF1 and OA include background; '
        'the _no_background scores drop it from the means, and its pixels from OA',
        'background',
    ),
    'potsdam': (
        'ISPRS Potsdam on {splits}, {bands} bands, {labels} labels, each labelled pixel once; '
        'mIoU, mF1 and OA include clutter; the _no_clutter scores drop it from the means, and '
        'its pixels from OA',
        'clutter',
    ),
}
OWN_DATA = ('mIoU, mF1 and OA over all classes on {splits}, each labelled pixel once', None)


def _overall(confusion: np.ndarray, classes: np.ndarray, suffix: str = '') -> dict[str, float]:
    columns = class_scores(confusion)
    means = {f'm{key}{suffix}': float(columns[key][classes].mean()) for key in ('IoU', 'F1')}
    return {**means, f'OA{suffix}': accuracy(confusion, classes)}


@METRICS.register_module()
class SegmentMetric(PixelMetric):
    """mIoU, mF1 and OA. The means cover the classes that have ground truth."""

    def summarise(self, confusion: np.ndarray) -> Scores:
        manifest, names = self.manifest, self.dataset_meta['classes']
        protocol, optional = PROTOCOLS.get(manifest.kind, OWN_DATA)
        facts = {**manifest.settings, 'splits': ' + '.join(self.dataset_meta['splits'])}
        present = confusion.sum(1) > 0
        scores = Scores(protocol.format_map(facts), _overall(confusion, present))

        others = present & np.array([name_key(name) != optional for name in names])
        if optional and others.any():
            scores.overall |= _overall(confusion, others, f'_no_{optional}')
        if not present.all():
            absent = ', '.join(np.array(names)[~present])
            scores.notes.append(f'The means leave out classes without ground truth: {absent}.')
        return scores
