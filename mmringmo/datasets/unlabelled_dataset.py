from mmringmo.datasets.prepared import PreparedDataset
from mmringmo.registry import DATASETS
from mmringmo.tasks import TASKS


@DATASETS.register_module()
class UnlabelledDataset(PreparedDataset):
    """The images of a folder prepared for any task, for pretraining."""

    TASKS = tuple(TASKS)
