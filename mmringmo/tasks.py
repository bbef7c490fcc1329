"""What differs between the six tasks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    toolbox: str  # the package whose models and registry scope its configs use
    metric: str  # the headline score, a key of its metric's results
    higher_is_better: bool = True
    dates: int = 1  # images per sample


TASKS = {
    'pretrain': Task('mmpretrain', 'L1', higher_is_better=False),
    'classify': Task('mmpretrain', 'OA'),
    'detect': Task('mmdet', 'AP50'),
    'detect-rotated': Task('mmrotate', 'AP50'),
    'segment': Task('mmseg', 'mIoU'),
    'change': Task('mmseg', 'F1', dates=2),
}
