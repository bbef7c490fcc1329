"""Throw-away virtual environments that never reach a package index."""

import os
import subprocess
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SITE_PACKAGES = Path(sysconfig.get_path('purelib'))


class Venv:
    def __init__(self, folder, *borrowed):
        """An empty environment that also sees the `borrowed` folders, but not their .pth files."""
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.site = next(folder.glob('lib/*/site-packages'))
        self.borrow(*borrowed)
        self.cwd = folder / 'empty'
        self.cwd.mkdir(exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(('PIP_', 'PYTHON'))}
        self.variables = inherited | {
            'PIP_CONFIG_FILE': os.devnull,
            'PIP_NO_INDEX': '1',
            'PIP_COMPILE': '0',
            'PIP_DISABLE_PIP_VERSION_CHECK': '1',
            'MMCV_BASE_URL': '',
            'XDG_CACHE_HOME': str(folder / 'cache'),
        }

    def borrow(self, *folders):
        (self.site / 'borrowed.pth').write_text(''.join(f'{folder}\n' for folder in folders))

    def run(self, *arguments, status=0, **variables):
        """Run Python in an empty folder, and return all that it printed."""
        done = subprocess.run(
            [self.folder / 'bin' / 'python', *arguments],
            cwd=self.cwd,
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def pip(self, *arguments):
        return self.run('-m', 'pip', *arguments)

    def mmringmo(self, *arguments, **options):
        return self.run('-m', 'mmringmo', *arguments, **options)
