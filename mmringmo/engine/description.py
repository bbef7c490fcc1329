"""What a checkpoint says about its model and its training, as JSON: reading it runs no code."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from statistics import median_low
from typing import Any

from mmengine.runner import Runner

from mmringmo import __version__
from mmringmo.datasets.prepared import PreparedDataset
from mmringmo.errors import UserError

FORMAT_VERSION = 1
KEY = 'mmringmo'


def describe(runner: Runner, checkpoint: dict[str, Any]) -> None:
    """Add the description to a checkpoint that is about to be saved."""
    dataset = runner.train_dataloader.dataset
    if not isinstance(dataset, PreparedDataset):
        return
    config = runner.cfg.to_dict()
    description = {
        'format_version': FORMAT_VERSION,
        'mmringmo_version': __version__,
        'task': dataset.TASKS[0],
        'classes': dataset.manifest.classes,
        'palette': dataset.manifest.palette,
        'bands': asdict(dataset.manifest.bands),
        'data_settings': dataset.manifest.settings,
        # mmpretrain's configs keep it beside the model.
        'model': {'data_preprocessor': config.get('data_preprocessor')} | config['model'],
        'test_pipeline': (config.get('test_dataloader') or {}).get('dataset', {}).get('pipeline'),
        'steps': runner.max_iters,
        'trained_on': dataset.scene_marks,
    }
    if dataset.TASKS[0] == 'classify':
        description['image_side'] = median_low(r['width'] for r in dataset.load_records())
    checkpoint['meta'][KEY] = json.dumps(description, default=str)


def description_of(checkpoint: Mapping[str, Any]) -> dict[str, Any] | None:
    """The description in a checkpoint, or None if it was not trained on prepared data."""
    text = checkpoint.get('meta', {}).get(KEY)
    if text is None:
        return None
    description = json.loads(text)
    if description['format_version'] > FORMAT_VERSION:
        raise UserError(
            f'the checkpoint has format version {description["format_version"]}, and this release '
            f'reads version {FORMAT_VERSION}: upgrade mmringmo'
        )
    return description
