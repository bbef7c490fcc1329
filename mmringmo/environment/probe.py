"""A script: print what torch is as one line of JSON, then run one of mmcv's compiled operators.

It runs in a process of its own, because operators built for another torch can crash Python.
"""

import json
import os
from importlib import import_module


def main() -> None:
    import torch

    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    capabilities = sorted({'{}.{}'.format(*torch.cuda.get_device_capability(i)) for i in gpus})
    cuda = bool(gpus) or os.environ.get('FORCE_CUDA') == '1'
    facts = {
        'torch': str(torch.__version__),
        'torch_cuda': torch.version.cuda,
        'gpu': bool(gpus),
        'cuda': cuda,
        'architectures': os.environ.get('TORCH_CUDA_ARCH_LIST') or ';'.join(capabilities),
        'toolkit': import_module('torch.utils.cpp_extension').CUDA_HOME if cuda else None,
    }
    print(json.dumps(facts), flush=True)

    from mmcv.ops import box_iou_rotated, get_compiling_cuda_version

    if cuda and get_compiling_cuda_version() == 'not available':
        raise RuntimeError('it was compiled for the CPU only')
    for device in ['cpu', 'cuda'] if gpus else ['cpu']:
        boxes = torch.tensor([[0.0, 0, 4, 2, 0], [0, 0, 4, 2, torch.pi / 2]], device=device)
        iou = box_iou_rotated(boxes[:1], boxes[1:]).item()
        if not abs(iou - 1 / 3) < 1e-4:
            raise RuntimeError(f'the IoU of two crossed boxes on {device} is {iou}, not 1/3')


if __name__ == '__main__':
    main()
