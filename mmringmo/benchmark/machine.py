"""The hardware and software that a run's figures belong to."""

import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from mmringmo import __version__
from mmringmo.ops.dispatch import kernel_obstacle

_LIBRARIES = ['torch', 'triton', 'mmengine', 'mmcv', 'mmpretrain', 'mmdet', 'mmrotate', 'mmseg']
_LIBRARIES += ['timm', 'torchvision', 'rasterio', 'shapely']


def describe(device: torch.device) -> dict[str, Any]:
    distributions = metadata.packages_distributions()
    names = [name for library in _LIBRARIES for name in distributions.get(library, [])]
    return {
        'gpu': torch.cuda.get_device_name(device) if device.type == 'cuda' else None,
        'cpu': f'{_processor()} ({torch.backends.cpu.get_cpu_capability()})',
        'threads': torch.get_num_threads(),
        'versions': {
            'python': platform.python_version(),
            'mmringmo': __version__,
            **{name: metadata.version(name) for name in names},
        },
    }


def has_kernels(device: torch.device) -> bool:
    return device.type == 'cuda' and not kernel_obstacle(device)


def _processor() -> str:
    info = Path('/proc/cpuinfo')
    match = info.is_file() and re.search(r'model name\s*: (.+)', info.read_text())
    return match[1] if match else platform.processor() or platform.machine()
