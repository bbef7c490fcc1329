"""From a download through `prepare` and a config's own dataset and metric, to the score."""

import numpy as np
import pytest
from mmengine.evaluator import Evaluator
from mmengine.structures import PixelData

from mmringmo.engine.config import Options, load_config
from mmringmo.manifest import IGNORE
from mmringmo.prepare import prepare
from tests.support.layouts import write_download
from tests.support.masks import build_dataset


@pytest.mark.parametrize(
    ('kind', 'config', 'key'),
    [
        ('isaid', 'deeplabv3plus_ringmo-lite_isaid', 'mIoU_no_background'),
        ('potsdam', 'deeplabv3plus_ringmo-lite_potsdam', 'OA_no_clutter'),
        ('levir-cd', 'diformer_ringmo-lite_levir-cd', 'F1'),
    ],
)
def test_ground_truth_scores_100_and_overlaps_count_once(tmp_path, kind, config, key):
    write_download(kind, tmp_path / 'download')
    manifest = prepare(
        kind, tmp_path / 'download', tmp_path / 'data', tile=64, overlap=24, workers=1
    )
    cfg = load_config(config, Options(data=tmp_path / 'data'))
    dataset, evaluator = build_dataset(cfg, 'test'), Evaluator(cfg.test_evaluator)
    evaluator.dataset_meta = dataset.metainfo
    for i in range(len(dataset)):
        sample = dataset[i]['data_samples']
        truth = sample.gt_sem_seg.data
        sample.pred_sem_seg = PixelData(data=truth * (truth != IGNORE))
        evaluator.process([sample])

    overall = evaluator.evaluate(len(dataset))
    assert overall[key] == min(overall.values()) == 100
    [split] = (manifest.splits[name] for name in manifest.roles['test'])
    assert split.samples > split.images
    counted = np.sum(evaluator.metrics[0].scores.confusion, 1)
    assert counted.tolist() == [split.per_class[name] for name in manifest.classes]
