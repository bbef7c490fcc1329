"""The parts on whole scenes and exported models, with narrow models."""

import pytest
import torch

from mmringmo.benchmark import checkpoints, export, peers, predict
from mmringmo.benchmark.measure import measure
from mmringmo.benchmark.settings import Settings
from mmringmo.engine.config import Options, load_config
from tests.support.small import small_options

CPU = torch.device('cpu')


@pytest.fixture
def problems(tmp_path, monkeypatch):
    def narrow(name):
        return load_config(name, Options(cfg_options=small_options(name)))

    def of(part):
        rows = (
            row for case in part.cases(Settings(), CPU, tmp_path) for row in measure(case, 1, CPU)
        )
        return {row.name: row.problem for row in rows if row.problem or not row.median_ms}

    monkeypatch.setattr(checkpoints, 'load_config', narrow)
    return of


def test_every_tool_gives_the_same_result_for_a_scene(problems, monkeypatch):
    monkeypatch.setattr(predict, 'TILE', 128)
    monkeypatch.setattr(predict, 'OVERLAP', 32)
    failed = problems(predict)
    assert 'No module' in failed.pop('SAHI', 'No module') and not failed


def test_exported_encoders_are_checked_and_timed(problems, monkeypatch):
    for name, value in dict(WIDTH=16, DEPTHS=(1, 1, 1, 1), HEADS=(1, 1, 1, 1)).items():
        monkeypatch.setattr(peers, name, value)
    monkeypatch.setattr(export, 'SIDES', (224,))
    assert not problems(export)
