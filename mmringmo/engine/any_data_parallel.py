"""Distributed training on CPUs."""

from typing import Any

from mmengine.device import get_device
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from torch import nn

from mmringmo.registry import MODEL_WRAPPERS


@MODEL_WRAPPERS.register_module()
class AnyDataParallel(MMDistributedDataParallel):
    """The stock wrapper, without the device numbers and SyncBN that a CPU does not have."""

    def __init__(self, module: nn.Module, device_ids: list[int], **kwargs: Any) -> None:
        if get_device() == 'cpu':
            super().__init__(revert_sync_batchnorm(module), **kwargs)
        else:
            super().__init__(module, device_ids=device_ids, **kwargs)
