"""The stack requires two builds of OpenCV, which install into one folder.

The desktop build needs libGL, which servers lack, so the headless files must be the ones that
stay. Both remain registered: pip would bring back a removed one with the next install.
"""

from importlib import metadata
from pathlib import Path

from mmringmo.environment.packages import pip, version

HEADLESS = 'opencv-python-headless'


def headless_is_damaged() -> bool:
    """Whether another build overwrote the headless one, or took its files along when removed."""
    if not version(HEADLESS):
        return False
    # `Distribution.files` would hide the files that are gone.
    distribution = metadata.distribution(HEADLESS)
    for row in (distribution.read_text('RECORD') or '').splitlines():
        name, _, size = row.rsplit(',', 2)
        if name.startswith('cv2/') and size:
            path = Path(str(distribution.locate_file(name)))
            if not path.is_file() or path.stat().st_size != int(size):
                return True
    return False


def restore_headless() -> None:
    pip('install', '--quiet', '--force-reinstall', '--no-deps', f'{HEADLESS}=={version(HEADLESS)}')
