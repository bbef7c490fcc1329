"""Scoring an exported folder in the runner, by the protocol that its checkpoint is scored by."""

import json
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import torch
from mmengine.runner import Runner
from mmengine.structures import InstanceData, PixelData

from mmringmo.deploy.runtime import open_model
from mmringmo.engine.description import FORMAT_VERSION, KEY
from mmringmo.files import StrPath
from mmringmo.rasters import read_image
from mmringmo.scenes.blend import strongest


class ScoredExport:
    def __init__(self, folder: StrPath) -> None:
        self.runtime = open_model(folder)

    def as_checkpoint(self) -> dict[str, Any]:
        """What the checks of classes, bands and training images read."""
        card = self.runtime.card
        description = asdict(card) | {
            'format_version': FORMAT_VERSION,
            'data_settings': {'bands': card.chosen_bands},
        }
        return {'meta': {KEY: json.dumps(description)}}

    def load_into(self, runner: Runner) -> None:
        runner.call_hook('after_load_checkpoint', checkpoint=self.as_checkpoint())
        dataset = runner.test_dataloader.dataset
        records = map(dataset.get_data_info, range(len(dataset)))
        dates = {
            r['img_path']: [r[k] for k in ('img_path', 'img_path2') if k in r] for r in records
        }
        runner.model.test_step = partial(self._test_step, dates)

    def _test_step(self, dates: dict[str, list[str]], data: dict[str, Any]) -> list[Any]:
        """The graph resizes and normalises by itself, so it gets each image as it is stored."""
        card = self.runtime.card
        threshold = (card.model.get('test_cfg') or {}).get('score_thr', 0)
        for sample in data['data_samples']:
            pixels = np.concatenate([read_image(path) for path in dates[sample.img_path]], 2)
            _STORE[str(card.kind.output)](sample, self.runtime(pixels[None], threshold)[0])
        return data['data_samples']


def _store_class(sample: Any, probabilities: np.ndarray) -> None:
    sample.set_pred_score(probabilities).set_pred_label(int(probabilities.argmax()))


def _store_mask(sample: Any, logits: np.ndarray) -> None:
    sample.pred_sem_seg = PixelData(data=torch.from_numpy(strongest(logits)[None]))


def _store_boxes(sample: Any, found: Any) -> None:
    fields = dict(bboxes=found.corners.reshape(-1, 8), scores=found.scores, labels=found.labels)
    sample.pred_instances = InstanceData(**{k: torch.from_numpy(v) for k, v in fields.items()})


_STORE = {'classes': _store_class, 'mask': _store_mask, 'boxes': _store_boxes}
