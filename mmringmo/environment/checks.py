"""Checking an environment: each finding that is not fine names its fix."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from typing import Literal

from mmringmo.environment import PACKAGE, configs_dir, opencv, operators, packages
from mmringmo.environment.packages import RELEASES, REPLACE, SETUP, release, version
from mmringmo.errors import UserError
from mmringmo.tasks import TASKS

TOOLBOXES = tuple(dict.fromkeys(task.toolbox for task in TASKS.values()))
NEW_ENVIRONMENT = f'run {SETUP} in a new virtual environment'


@dataclass(frozen=True)
class Finding:
    level: Literal['ok', 'warning', 'fault']
    subject: str
    text: str
    fix: str = ''


def diagnose() -> Iterator[Finding]:
    """Check from the bottom of the stack up. A fault ends the checks: the rest depend on it."""
    checks = check_packages, check_numpy, check_opencv, check_operators, check_toolboxes, check_mim
    for check in checks:
        findings = list(check())
        yield from findings
        if any(finding.level == 'fault' for finding in findings):
            return


def _repair(on_originals: str) -> str:
    """Set-up refuses to touch another stack, so the fix depends on which one this is."""
    if packages.originals():
        return f'{on_originals}, or {NEW_ENVIRONMENT}'
    if packages.off_pin(packages.requirements('stack')):
        return f'run {REPLACE} (add --keep-torch to keep your torch), or {NEW_ENVIRONMENT}'
    return f'run {SETUP}'


def _release_of(module: str) -> str:
    return RELEASES[module][1 if packages.originals() else 0]


def check_packages() -> Iterator[Finding]:
    originals = packages.originals()
    if overlaid := packages.overlaid():
        text = f'{packages.described(originals)} installed over {packages.described(overlaid)}'
        yield Finding('fault', 'packages', text, f'run {REPLACE}')
        return
    absent = packages.missing(packages.requirements('runtime'))
    absent += [name for name in ('torch', 'torchvision') if not find_spec(name)]
    needed = ('mmengine', 'mmcv', *(() if any(map(find_spec, TOOLBOXES)) else TOOLBOXES))
    absent += [
        _release_of(module)
        for module in needed
        if not find_spec(module) and not (originals and module == 'mmrotate')
    ]
    if absent:
        fix = _repair(f'run `mim install {" ".join(absent)}`')
        yield Finding('fault', 'packages', f'not installed: {", ".join(absent)}', fix)
    elif originals:
        yield Finding('ok', 'packages', f'the original releases: {packages.described(originals)}')
    elif others := packages.off_pin(packages.requirements('stack')):
        text = f'not the tested versions: {packages.described(others)}'
        yield Finding('warning', 'packages', text, f'if they give trouble, run {REPLACE}')
    else:
        yield Finding('ok', 'packages', f'the tested stack, on Python {sys.version.split()[0]}')


def check_numpy() -> Iterator[Finding]:
    if () < release('torch') < (2, 3) and release('numpy') >= (2, 0):
        text = f'torch {version("torch")} cannot read the arrays of numpy {version("numpy")}'
        fix = 'run `pip install "numpy<2" "opencv-python-headless<4.11"`'
        yield Finding('fault', 'numpy', text, fix)


def check_opencv() -> Iterator[Finding]:
    headless = f'{opencv.HEADLESS}=={version(opencv.HEADLESS)}'
    if version(opencv.HEADLESS):
        fix = f'run `pip install --force-reinstall --no-deps {headless}`'
    else:
        fix = _repair(f'run `pip install "{opencv.HEADLESS}<4.11"`')
    try:
        number = import_module('cv2').__version__
    except (ImportError, AttributeError) as error:
        yield Finding('fault', 'OpenCV', _cause(error), fix)
        return
    if opencv.headless_is_damaged():
        text = 'the desktop build overwrote the headless one; it fails on machines without libGL'
        yield Finding('warning', 'OpenCV', text, fix)
    else:
        yield Finding('ok', 'OpenCV', number)


def check_operators() -> Iterator[Finding]:
    try:
        found = operators.probe()
    except UserError as error:
        yield Finding('fault', 'torch', str(error))
        return
    if not found.gpu and shutil.which('nvidia-smi') and 'CUDA_VISIBLE_DEVICES' not in os.environ:
        text = f'there is an NVIDIA driver, but torch {found.torch} finds no GPU'
        fix = 'update the driver, or install a torch built for the CUDA that `nvidia-smi` shows'
        yield Finding('warning', 'torch', text, fix)
    else:
        yield Finding('ok', 'torch', f'{found.torch}, {"with a" if found.gpu else "no"} GPU')
    if not found.fault:
        devices = 'the CPU and the GPU' if found.gpu else 'the CPU'
        yield Finding('ok', 'mmcv', f'box_iou_rotated gave the right answer on {devices}')
        return
    if "No module named 'mmcv._ext'" in found.fault:
        text = 'installed without its operators, as a plain `pip install` builds it'
    else:
        text = f'its operators do not run: {found.fault}'
    if release('torch') >= operators.FIRST_CPP20_TORCH:
        fix = f'it does not compile against torch {found.torch}: run {REPLACE}'
    else:
        fix = _repair('reinstall it for this torch with `mim install --force-reinstall mmcv`')
    yield Finding('fault', 'mmcv', text, fix)


def check_toolboxes() -> Iterator[Finding]:
    for toolbox in TOOLBOXES:
        try:
            with redirect_stdout(StringIO()):
                import_module(f'{toolbox}.models')
                import_module(f'{toolbox}.datasets')
        except Exception as error:
            if isinstance(error, TypeError) and release('transformers') >= (5,):
                text = f'transformers {version("transformers")} breaks its import ({_cause(error)})'
                yield Finding('fault', toolbox, text, packages.TRANSFORMERS_FIX)
                return
            if toolbox == 'mmrotate' and packages.originals():
                text = 'its original release does not run here, so neither does rotated detection'
                yield Finding('warning', toolbox, text, f'for that task, {NEW_ENVIRONMENT}')
            elif not find_spec(toolbox):
                tasks = ', '.join(name for name, task in TASKS.items() if task.toolbox == toolbox)
                fix = _repair(f'run `mim install {_release_of(toolbox)}`')
                yield Finding('warning', toolbox, f'not installed; it is needed for {tasks}', fix)
            else:
                fix = f'mend what `python -c "import {toolbox}.models"` shows, or {NEW_ENVIRONMENT}'
                yield Finding('fault', toolbox, _cause(error), fix)
        else:
            yield Finding('ok', toolbox, 'its models and datasets import')


def check_mim() -> Iterator[Finding]:
    """Ask mim where it would look for our scripts and configs."""
    if not find_spec('mim'):
        yield Finding('warning', 'mim', 'not installed', _repair('run `pip install openmim`'))
        return
    root = None
    if version('mmringmo'):
        root = Path(import_module('mim.utils').get_installed_path('mmringmo'))
    if not root or not any((root / f'{mim}tools/train.py').is_file() for mim in ('.mim/', '')):
        fix = 'run `pip install .` in the clone; openmim cannot find an editable install'
        yield Finding('warning', 'mim', 'it does not find mmringmo', fix)
    elif root == PACKAGE.parent and (copies := config_copies(root, configs_dir())):
        text = f'it refuses the name of a config that has a copy in the clone: {copies[0]}'
        yield Finding('warning', 'mim', text, "move or rename the copy, or give the config's path")
    else:
        yield Finding('ok', 'mim', f'`mim train mmringmo` looks in {root}')


def config_copies(root: Path, configs: Path) -> list[Path]:
    """The files under `root` that have the name of a config in a task's folder, but are not it."""
    shipped = {path.name: path for path in configs.glob('[!_]*/*.py')}
    return [
        Path(folder, name)
        for folder, _, names in os.walk(root, followlinks=True)
        for name in names
        if name in shipped and Path(folder, name) != shipped[name]
    ]


def _cause(error: Exception) -> str:
    return f'{type(error).__name__}: {error}'.splitlines()[0]
