"""Saving what a test found: its scores and pictures."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmringmo.datasets.prepared import PreparedDataset
from mmringmo.evaluation.scores import ScoreMetric, Scores
from mmringmo.files import atomic, write_json
from mmringmo.registry import HOOKS
from mmringmo.reports.predictions import VIEWS, save_views

SHOWN = 6
RESULTS = ('confusion.png', 'predictions.jpg', 'scores.json')


def scores_of(runner: Runner) -> Scores | None:
    metrics = runner.test_evaluator.metrics
    return next((m.scores for m in metrics if isinstance(m, ScoreMetric)), None)


@HOOKS.register_module()
class ScoresHook(Hook):
    """Writes `RESULTS` to the test's own log folder, and as the latest to the work folder."""

    def before_run(self, runner: Runner) -> None:
        runner.message_hub.update_info('work_dir', runner.work_dir)

    @master_only
    def before_test_epoch(self, runner: Runner) -> None:
        loader = runner.test_dataloader
        # Place in the test -> index in the dataset, of samples spread evenly over it.
        order = list(loader.sampler) if isinstance(loader.dataset, PreparedDataset) else []
        places = np.linspace(0, len(order) - 1, min(SHOWN, len(order))).round().astype(int)
        self.shown = {place: order[place] for place in places}
        self.columns: list[list[np.ndarray]] = []
        self.seen = 0

    @master_only
    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        dataset = runner.test_dataloader.dataset
        for place, output in enumerate(outputs, self.seen):
            if place in self.shown:
                sample = dataset.get_data_info(self.shown[place])
                self.columns.append(VIEWS[dataset.TASKS[0]](sample, output, dataset.manifest))
        self.seen += len(outputs)

    @master_only
    def after_test_epoch(self, runner: Runner, metrics: Any = None) -> None:
        from mmringmo.reports.confusion import save_confusion

        if (scores := scores_of(runner)) is None:
            return
        checkpoint = runner.message_hub.get_info('checkpoint', runner.cfg.get('load_from'))
        write_json(
            Path(runner.log_dir, 'scores.json'), {'checkpoint': checkpoint, **asdict(scores)}
        )
        if scores.confusion:
            picture = Path(runner.log_dir, 'confusion.png')
            save_confusion(scores.confusion, list(scores.per_class), picture)
        if self.columns:
            save_views(self.columns, Path(runner.log_dir, 'predictions.jpg'))
        for name in RESULTS:
            if (result := Path(runner.log_dir, name)).is_file():
                with atomic(Path(runner.work_dir, name)) as partial:
                    shutil.copyfile(result, partial)
        runner.logger.info(f'Scores are in {Path(runner.work_dir, "scores.json")}')
