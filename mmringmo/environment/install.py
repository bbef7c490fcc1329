"""Installing the tested stack into the running Python's environment."""

import importlib
import sys
from importlib.util import find_spec

from mmringmo.environment import opencv, packages
from mmringmo.environment.operators import install_mmcv
from mmringmo.errors import UserError

NEWEST_PYTHON = (3, 13)
TORCH = ('torch', 'torchvision')


def install_stack(replace: bool = False, keep_torch: bool = False) -> bool:
    """Install what is missing or broken, and return whether there was anything to do.

    Other releases of torch and the mm libraries are left alone unless `replace` is set.
    With `keep_torch` the stack is installed on the torch and torchvision that are there.
    """
    if sys.version_info[:2] > NEWEST_PYTHON:
        raise UserError(
            f'the stack does not install on Python {sys.version.split()[0]}: use 3.10 to 3.13, '
            'as in `make demo PYTHON=python3.12`'
        )
    wanted = packages.requirements('runtime') | packages.requirements('stack')
    # A module that is there stays: onnxruntime would overwrite the files of onnxruntime-gpu.
    wanted |= {
        name: line for name, line in packages.requirements('onnx').items() if not find_spec(name)
    }
    if keep_torch:
        if absent := [package for package in TORCH if not packages.version(package)]:
            raise UserError(f'--keep-torch needs {" and ".join(absent)} to be installed already')
        wanted |= {package: f'{package}=={packages.version(package)}' for package in TORCH}
    if not replace:
        _refuse_to_replace(packages.originals() + packages.off_pin(wanted))
    elif originals := packages.originals():
        # Removing one release takes with it the files of the other in the same folder.
        packages.pip('uninstall', '--yes', *originals, *packages.overlaid())

    mmcv = wanted.pop(packages.MMCV)
    if incomplete := bool(packages.missing(wanted) or packages.off_pin(wanted)):
        packages.pip('install', *wanted.values())
        importlib.invalidate_caches()
    if damaged := opencv.headless_is_damaged():
        print("Restoring OpenCV's headless build, which needs no libGL", flush=True)
        opencv.restore_headless()
    return install_mmcv(mmcv) or incomplete or damaged


def _refuse_to_replace(others: list[str]) -> None:
    if not others:
        return
    keep = ', --keep-torch to install the rest beside it' if set(others) <= set(TORCH) else ''
    raise UserError(
        f'{sys.prefix} has a stack of its own ({packages.described(others)}), so nothing was '
        f'changed. Pass --replace to replace it{keep}, or use a new virtual environment. '
        '`python -m mmringmo doctor` tells whether it works as it is'
    )
