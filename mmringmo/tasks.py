"""What differs between the six tasks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    title: str
    toolbox: str  # the package whose models and registry scope its configs use
    metric: str  # the headline score, a key of its metric's results
    higher_is_better: bool = True
    dates: int = 1  # images per sample


TASKS = {
    'pretrain': Task('FD-MIM pretraining', 'mmpretrain', 'L1', higher_is_better=False),
    'classify': Task('Scene classification', 'mmpretrain', 'OA'),
    'detect': Task('Object detection', 'mmdet', 'AP50'),
    'detect-rotated': Task('Rotated object detection', 'mmrotate', 'AP50'),
    'segment': Task('Semantic segmentation', 'mmseg', 'mIoU'),
    'change': Task('Change detection', 'mmseg', 'F1', dates=2),
}
