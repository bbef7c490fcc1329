import pytest

from tests.swap.sweep import hurried


@pytest.fixture(autouse=True)
def quick_and_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with hurried():
        yield
