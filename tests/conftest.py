import gc
import os
from pathlib import Path

import pytest


def pytest_collection_finish():
    """Each dataset that mmengine builds collects garbage, which would walk all that is imported."""
    gc.freeze()


@pytest.fixture(scope='session')
def real_data():
    """The folder of real imagery samples, which is not part of this project."""
    folder = os.environ.get('MMRINGMO_TEST_DATA')
    if not folder:
        pytest.skip('set MMRINGMO_TEST_DATA to a folder of real imagery samples')
    return Path(folder)
