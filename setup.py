"""The package's metadata, and the copies of configs and scripts that mim looks for in a wheel."""

import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.install_lib import install_lib

ROOT = Path(__file__).parent
RESOURCES = ('configs', 'requirements', 'tools')

# openmim looks inside the package. onedl-mim looks in the folder that the wheel's sorted file
# list names first, hence the underscore; a console script would sort ahead of it.
MIM_FOLDERS = ('mmringmo/.mim', '_mmringmo/.mim')


class InstallWithResources(install_lib):
    """Copies at install time, not at build time: a second copy of a config left under build/
    would make its name ambiguous to mim in an editable install of the same clone."""

    def run(self) -> None:
        super().run()
        ignore = shutil.ignore_patterns('__pycache__')
        for folder in MIM_FOLDERS:
            target = Path(self.install_dir, folder)
            for name in RESOURCES:
                shutil.copytree(ROOT / name, target / name, ignore=ignore, dirs_exist_ok=True)
            shutil.copy(ROOT / 'model-index.yml', target)


def requirements(*names: str) -> list[str]:
    texts = [(ROOT / 'requirements' / f'{name}.txt').read_text(encoding='utf-8') for name in names]
    return [line for text in texts for line in text.splitlines() if line and line[0] != '#']


# An egg-info folder in the root would hide the real install from a mim that is run there.
(ROOT / 'build').mkdir(exist_ok=True)

setup(
    packages=find_packages(include=['mmringmo', 'mmringmo.*']),
    package_data={'': ['**/*.html', '**/*.j2', '**/*.css', '**/*.json']},
    install_requires=requirements('runtime'),
    extras_require={
        'stack': requirements('stack'),
        'onnx': requirements('onnx'),
        'tests': requirements('tests'),
        'all': requirements('stack', 'onnx', 'tests'),
    },
    cmdclass={'install_lib': InstallWithResources},
    options={'egg_info': {'egg_base': 'build'}},
)
