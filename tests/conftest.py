import os
from pathlib import Path

import pytest


@pytest.fixture(scope='session')
def real_data():
    """The folder of real imagery samples, which is not part of this project."""
    folder = os.environ.get('MMRINGMO_TEST_DATA')
    if not folder:
        pytest.skip('set MMRINGMO_TEST_DATA to a folder of real imagery samples')
    return Path(folder)
