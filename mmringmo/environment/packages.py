"""What is installed, what should be, and running pip.

Set-up runs in an empty environment, so it imports nothing but the standard library.
"""

import re
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec

from mmringmo.environment import resource_dir
from mmringmo.errors import UserError

PIP = (sys.executable, '-m', 'pip')
SETUP = '`python -m mmringmo setup`'
REPLACE = '`python -m mmringmo setup --replace`'
TRANSFORMERS_FIX = 'run `pip uninstall transformers` or `pip install "transformers<5"`'
MMCV = 'onedl-mmcv'

# Import name -> its maintained release, then the original ones that fill the same folder.
RELEASES = {
    'mmengine': ('onedl-mmengine', 'mmengine', 'mmengine-lite'),
    'mmcv': (MMCV, 'mmcv', 'mmcv-lite', 'mmcv-full'),
    'mmpretrain': ('onedl-mmpretrain', 'mmpretrain'),
    'mmdet': ('onedl-mmdetection', 'mmdet'),
    'mmrotate': ('onedl-mmrotate', 'mmrotate'),
    'mmseg': ('onedl-mmsegmentation', 'mmsegmentation'),
    'mim': ('onedl-mim', 'openmim'),
}


def requirements(name: str) -> dict[str, str]:
    """Package name -> its line in requirements/NAME.txt."""
    text = (resource_dir('requirements') / f'{name}.txt').read_text(encoding='utf-8')
    return {match[1]: match[0] for match in re.finditer(r'^([\w-]+).*', text, re.MULTILINE)}


def version(package: str) -> str | None:
    """The installed version without its local part (`+cu130`), or None."""
    try:
        return metadata.version(package).partition('+')[0]
    except metadata.PackageNotFoundError:
        return None


def release(package: str) -> tuple[int, ...]:
    """The installed (major, minor), or (), which is lower than any."""
    return tuple(int(part) for part in re.findall(r'\d+', version(package) or '')[:2])


def described(packages: list[str]) -> str:
    return ', '.join(f'{package} {version(package)}' for package in packages)


def missing(wanted: dict[str, str]) -> list[str]:
    return [package for package in wanted if not version(package)]


def off_pin(wanted: dict[str, str]) -> list[str]:
    """The pinned packages that are installed at another version."""
    pins = {package: line.partition('==')[2] for package, line in wanted.items()}
    return [package for package, pin in pins.items() if pin and version(package) not in (None, pin)]


def originals() -> list[str]:
    """The installed original OpenMMLab releases."""
    return [package for _, *old in RELEASES.values() for package in old if version(package)]


def overlaid() -> list[str]:
    """The maintained releases that share their folder with an original one."""
    return [new for new, *old in RELEASES.values() if version(new) and any(map(version, old))]


def pip(*arguments: str) -> None:
    """Run pip, with the user's configuration and its own output on the terminal."""
    if not find_spec('pip'):
        raise UserError(f'{sys.executable} has no pip: run `python -m ensurepip`')
    if subprocess.run([*PIP, *arguments]).returncode:
        raise UserError(f'`pip {arguments[0]}` failed: mend the cause above and run {SETUP} again')
