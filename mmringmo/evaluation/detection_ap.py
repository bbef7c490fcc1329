"""The score of both detection tasks: AP50 on whole scenes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.logging import MessageHub

from mmringmo.errors import UserError
from mmringmo.evaluation.average_precision import average_precision, match_scene
from mmringmo.evaluation.boxes import Detections, corners_of
from mmringmo.evaluation.fair1m_submission import write_submission
from mmringmo.evaluation.merge import merge_tiles
from mmringmo.evaluation.scores import ScoreMetric, Scores
from mmringmo.manifest import Record, index_path, read_index
from mmringmo.registry import METRICS

Result = tuple[str, np.ndarray, np.ndarray, np.ndarray]  # a tile's id, boxes, scores and labels
Rows = dict[str, dict[str, Any]]
MEANS = ('AP50', 'AP50_11pt')
BENCHMARKS = {'dior': 'DIOR: ', 'fair1m': 'FAIR1M: '}


@METRICS.register_module()
class DetectionAP(ScoreMetric):
    """AP at IoU 0.5 of upright or rotated boxes, on whole scenes after merging their tiles.

    On FAIR1M's unlabelled split it writes the submission, `test.zip`, to the work folder instead.
    """

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        if not self.results and not self._labelled and self.manifest.kind != 'fair1m':
            raise UserError(f'{self._data} has no labels to score against: choose another --split')
        for sample in data_samples:
            found = sample['pred_instances']
            fields = (found[key].cpu().numpy() for key in ('bboxes', 'scores', 'labels'))
            self.results.append((sample['img_id'], *fields))

    def score(self, results: list[Result]) -> Scores:
        manifest = self.manifest
        scenes, notes = self._scenes(results), []
        splits = [manifest.splits[name] for name in self.dataset_meta['splits']]
        tiles = sum(split.samples for split in splits)
        if tiles > sum(split.images for split in splits) and not manifest.settings.get('overlap'):
            notes.append('The tiles do not overlap, so objects on their borders are not merged.')
        if len(results) < tiles:
            notes.append(f'Only {len(results)} of the {tiles} tiles were run.')
        if not self._labelled:
            path = Path(MessageHub.get_current_instance().get_info('work_dir') or '.', 'test.zip')
            write_submission(path, ((s['name'], found) for s, found in scenes), manifest.classes)
            notes.append(f'The split has no labels. Upload {path} to the evaluation server.')
            return Scores('FAIR1M submission', {}, notes=notes)

        rows = _per_class(scenes, manifest.classes)
        if absent := [name for name, row in rows.items() if row['AP50'] is None]:
            notes.append(f'No ground truth, so left out of the mean: {", ".join(absent)}.')
        boxes = 'rotated' if manifest.task == 'detect-rotated' else 'upright'
        protocol = (
            f'{BENCHMARKS.get(manifest.kind, "")}AP of {boxes} boxes at IoU 0.5 on whole scenes of '
            f'{"+".join(self.dataset_meta["splits"])}, as the area under the curve (PASCAL VOC '
            '2010; _11pt is VOC 2007)'
        )
        overall = self._means(rows)
        if manifest.kind == 'fair1m':
            named = {name: row for name, row in rows.items() if not name.startswith('other-')}
            overall = self._means(named) | {f'{key}_37': v for key, v in overall.items()}
            protocol += ', over the 34 classes that are not other-* (_37 is over all)'
        return Scores(protocol, overall, rows, notes)

    @property
    def _labelled(self) -> bool:
        return all(self.manifest.splits[name].labelled for name in self.dataset_meta['splits'])

    @property
    def _data(self) -> str:
        return f'{"+".join(self.dataset_meta["splits"])} of {self.dataset_meta["data_root"]}'

    def _means(self, rows: Rows) -> dict[str, float]:
        scored = [row for row in rows.values() if row['AP50'] is not None]
        if not scored:
            raise UserError(f'{self._data} has no object that counts, so AP is undefined')
        return {key: float(np.mean([row[key] for row in scored])) for key in MEANS}

    def _scenes(self, results: list[Result]) -> Iterator[tuple[Record, Detections]]:
        """Each scene's record and merged detections."""
        root, rotated = self.dataset_meta['data_root'], self.manifest.task == 'detect-rotated'
        outputs = {result[0]: result[1:] for result in results}
        for split in self.dataset_meta['splits']:
            tiles = defaultdict(list)
            for tile in read_index(index_path(root, split)):
                if tile['image'] in outputs:
                    window = (*tile['offset'], tile['width'], tile['height'])
                    tiles[tile['scene']].append((window, outputs[tile['image']]))
            for scene in read_index(index_path(root, split, scenes=True)):
                if scene['scene'] in tiles:
                    windows, found = zip(*tiles[scene['scene']], strict=True)
                    yield scene, merge_tiles([_finite(*f) for f in found], windows, rotated)


def _finite(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> Detections:
    """A diverged model's infinite box becomes a point, which is a false detection."""
    finite = np.isfinite(boxes).all(1, keepdims=True)
    return Detections(corners_of(np.where(finite, boxes, 0)), scores, labels)


def _per_class(scenes: Iterator[tuple[Record, Detections]], classes: Sequence[str]) -> Rows:
    objects = np.zeros(len(classes), int)
    parts = []
    for scene, found in scenes:
        correct, counted = match_scene(found, scene)
        parts.append((found.scores[counted], found.labels[counted], correct[counted]))
        truth = np.array(scene['labels'], int)[~np.array(scene['ignore'], bool)]
        objects += np.bincount(truth, minlength=len(classes))
    scores, labels, correct = (np.concatenate(field) for field in zip(*parts, strict=True))
    return {
        name: average_precision(scores[labels == k], correct[labels == k], int(objects[k]))
        if objects[k]
        else dict.fromkeys((*MEANS, 'recall'))
        for k, name in enumerate(classes)
    }
