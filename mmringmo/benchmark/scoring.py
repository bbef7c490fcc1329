"""The scoring part: rotated AP and the merging of tiles, beside mmrotate's."""

import shutil
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import starmap
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch
from zipfile import ZipFile

import numpy as np
import torch
from mmengine.logging import MessageHub

from mmringmo.benchmark.detections import CLASSES, SPLIT, Found, write_detections
from mmringmo.benchmark.measure import Case, Contender, Trial, WrongResult, checked_error
from mmringmo.benchmark.settings import Settings
from mmringmo.evaluation.detection_ap import DetectionAP
from mmringmo.evaluation.scores import Scores

# Scenes and their side.
SCORED = ((50, 1000), (1000, 1000))
MERGED = ((4, 2000), (24, 4000))

Source = Callable[[], Found]


def cases(settings: Settings, device: torch.device, scratch: Path) -> Iterator[Case]:
    for count, side in SCORED:
        root = scratch / f'scored-{count}'
        source = cache(partial(write_detections, root, count, side, labelled=True))
        stock = cache(partial(_stock_scorer, source))
        contenders = [
            Contender('ours', partial(_our_ap, source, root, stock), ours=True),
            Contender('mmrotate', partial(_stock_ap, stock)),
        ]
        notes = ["`eval_rbbox_map` runs in this process, which spares it its workers' start-up."]
        yield Case(f'rotated AP, {count} x {side} x {side}', contenders, notes, tensors=False)
    for count, side in MERGED:
        root = scratch / f'merged-{count}'
        source = cache(partial(write_detections, root, count, side, labelled=False))
        contenders = [
            Contender('ours', partial(_our_merge, source, root), ours=True),
            Contender('mmrotate', partial(_stock_merge, source, root / 'stock')),
        ]
        title = f'tile merge and submission, {count} x {side} x {side}'
        yield Case(title, contenders, tensors=False)


def _our_scorer(found: Found, root: Path) -> Callable[[], Scores]:
    metric = DetectionAP()
    metric.dataset_meta = dict(data_root=str(root), splits=[SPLIT])
    results = [(name, tile.boxes, tile.scores, tile.labels) for name, tile in found.tiles.items()]
    return partial(metric.score, results)


def _our_ap(source: Source, root: Path, stock: Callable[[], tuple[Any, torch.Tensor]]) -> Trial:
    step = _our_scorer(source(), root)
    got = torch.tensor([row['AP50'] or 0.0 for row in step().per_class.values()])
    return Trial(step, checked_error([got], [stock()[1]], 1e-3), figures=_counts(source()))


def _stock_ap(stock: Callable[[], tuple[Any, torch.Tensor]]) -> Trial:
    return Trial(stock()[0])


def _stock_scorer(source: Source) -> tuple[Callable[[], torch.Tensor], torch.Tensor]:
    """A step that gives each class's AP, and its result: the reference for ours."""
    from mmrotate.evaluation.functional import mean_ap

    found, none = source(), dict(bboxes_ignore=np.empty((0, 5)), labels_ignore=np.empty(0))
    truth = [dict(bboxes=scene.boxes, labels=scene.labels, **none) for scene in found.objects]
    detections = []
    for tile in found.tiles.values():
        rows = np.column_stack([tile.boxes, tile.scores])
        detections.append([rows[tile.labels == k] for k in range(len(CLASSES))])
    pool = SimpleNamespace(starmap=lambda *args: list(starmap(*args)), close=lambda: None)
    context = SimpleNamespace(Pool=lambda processes: pool)

    def step() -> torch.Tensor:
        with patch.object(mean_ap, 'get_context', lambda method: context):
            _, rows = mean_ap.eval_rbbox_map(
                detections, truth, use_07_metric=False, logger='silent'
            )
        return torch.tensor([100 * float(row['ap']) for row in rows])

    return step, step()


def _our_merge(source: Source, root: Path) -> Trial:
    step = _our_scorer(source(), root)
    MessageHub.get_instance(f'benchmark {root}').update_info('work_dir', str(root))
    step()
    error = _check_submission(root / 'test.zip', b'<object>', source())
    return Trial(step, error, figures=_counts(source()))


def _stock_merge(source: Source, out: Path) -> Trial:
    from mmrotate.evaluation import DOTAMetric

    metric = DOTAMetric(merge_patches=True)
    metric.dataset_meta = dict(classes=[f'class{k}' for k in range(len(CLASSES))])
    results = [
        dict(img_id=name, bboxes=tile.boxes, scores=tile.scores, labels=tile.labels)
        for name, tile in source().tiles.items()
    ]
    step = partial(metric.merge_results, results, str(out))
    error = _check_submission(step(), b'\n', source())
    return Trial(step, error, reset=partial(shutil.rmtree, out))


def _check_submission(path: Path | str, marker: bytes, found: Found) -> float:
    """Each object should be left once. The archive has one `marker` for each."""
    with ZipFile(path) as archive:
        count = sum(archive.read(name).count(marker) for name in archive.namelist())
    objects = sum(len(scene.labels) for scene in found.objects)
    if (error := abs(count / objects - 1)) > 0.01:
        raise WrongResult(f'{count} boxes for {objects} objects')
    return error


def _counts(found: Found) -> Callable[[], dict[str, float]]:
    return lambda: {'thousand boxes': sum(len(t.labels) for t in found.tiles.values()) / 1e3}
