import shutil

import pytest

from tests.support.fake_stack import write_index, write_wheel
from tests.support.venvs import ROOT, SITE_PACKAGES, Venv


class FakeVenv(Venv):
    """Has pip and mmringmo alone, and installs from the folder of fake packages."""

    def __init__(self, folder, shared):
        self.visible = shared / 'visible'
        super().__init__(folder, self.visible)
        self.variables |= {'PIP_FIND_LINKS': str(shared / 'index'), 'CXX': 'unused'}

    def install(self, name, version, files):
        wheel = write_wheel(self.folder / 'wheels', name, version, files)
        self.pip('install', '--force-reinstall', wheel)


@pytest.fixture(scope='session')
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp('fake_stack')
    write_index(folder / 'index')
    (folder / 'visible').mkdir()
    (folder / 'visible' / 'pip').symlink_to(SITE_PACKAGES / 'pip')
    (folder / 'visible' / 'mmringmo').symlink_to(ROOT / 'mmringmo')
    return folder


@pytest.fixture
def bare(tmp_path, shared):
    return FakeVenv(tmp_path / 'a venv', shared)


@pytest.fixture(scope='session')
def first_setup(shared):
    """An environment after its first set-up, and what that printed."""
    venv = FakeVenv(shared / 'venv', shared)
    return venv, venv.mmringmo('setup')


@pytest.fixture
def installed(first_setup, tmp_path, shared):
    ignore = shutil.ignore_patterns('__pycache__')
    shutil.copytree(first_setup[0].folder, tmp_path / 'a venv', symlinks=True, ignore=ignore)
    return FakeVenv(tmp_path / 'a venv', shared)
