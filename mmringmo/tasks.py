"""What differs between the six tasks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    title: str
    toolbox: str  # the package whose models and registry scope its configs use
    metric: str  # the headline score, a key of its metric's results
    higher_is_better: bool = True
    dates: int = 1  # images per sample
    output: str | None = None  # what `predict` makes: 'classes', 'boxes' or 'mask'
    rotated: bool = False
    background: int | None = None  # the label that is no finding, and gets no polygon or tint


TASKS = {
    'pretrain': Task('FD-MIM pretraining', 'mmpretrain', 'L1', higher_is_better=False),
    'classify': Task('Scene classification', 'mmpretrain', 'OA', output='classes'),
    'detect': Task('Object detection', 'mmdet', 'AP50', output='boxes'),
    'detect-rotated': Task(
        'Rotated object detection', 'mmrotate', 'AP50', output='boxes', rotated=True
    ),
    'segment': Task('Semantic segmentation', 'mmseg', 'mIoU', output='mask'),
    'change': Task('Change detection', 'mmseg', 'F1', dates=2, output='mask', background=0),
}
