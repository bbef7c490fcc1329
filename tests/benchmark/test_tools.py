"""The parts that need no model, and the report."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mmringmo.benchmark import prepare, run, scenes, scoring
from mmringmo.benchmark.measure import Row, measure
from mmringmo.benchmark.report import Result, markdown
from mmringmo.benchmark.settings import Settings
from mmringmo.evaluation import average_precision, merge
from mmringmo.prepare import writer

CPU = torch.device('cpu')
SIDES = {'potsdam': 600, 'isaid': 900, 'levir-cd': 300, 'dota': 1100}


def rows_of(part, folder):
    return [row for case in part.cases(Settings(), CPU, folder) for row in measure(case, 1, CPU)]


def choose(monkeypatch, kind):
    monkeypatch.setattr(scenes, 'CELLS', 6)
    job = replace(prepare.JOBS[kind], count=1, side=SIDES[kind])
    monkeypatch.setattr(prepare, 'JOBS', {kind: job})


@pytest.mark.parametrize('kind', prepare.JOBS)
def test_prepare_and_the_stock_converter_write_the_same_tiles(kind, tmp_path, monkeypatch):
    choose(monkeypatch, kind)
    ours, stock = rows_of(prepare, tmp_path / 'a b')
    assert (ours.problem, stock.problem) == (None, None)
    assert ours.figures['output MiB'][0] > 0.5 < stock.figures['output MiB'][0]


def test_wrong_tiles_are_not_timed(tmp_path, monkeypatch):
    choose(monkeypatch, 'levir-cd')
    write = writer.write_tiff
    monkeypatch.setattr(writer, 'write_tiff', lambda path, pixels: write(path, np.flipud(pixels)))
    ours, stock = rows_of(prepare, tmp_path)
    assert "tiles' images differ" in ours.problem and stock.median_ms


def test_scores_and_merged_boxes_are_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, 'SCORED', [(3, 1000)])
    monkeypatch.setattr(scoring, 'MERGED', [(1, 2000)])
    assert [row.problem for row in rows_of(scoring, tmp_path / 'right')] == [None] * 4

    monkeypatch.setattr(average_precision, 'MIN_IOU', 0.8)
    monkeypatch.setattr(merge, 'SAME_OBJECT', 0.99)
    rows = rows_of(scoring, tmp_path / 'wrong')
    assert ['WrongResult' in str(row.problem) for row in rows] == [True, False] * 2


def test_a_failing_part_does_not_stop_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, 'SCORED', None)
    failed, startup = run.benchmark(Settings(['scoring', 'startup'], rounds=1), tmp_path)
    assert 'TypeError' in failed.rows[0].problem and startup.rows[0].median_ms
    text = next(tmp_path.glob('*/results.md')).read_text()
    assert 'TypeError' in text and '### start-up' in text


def test_the_table_relates_each_row_to_our_fastest():
    times = {'ours': 4.0, 'ours, fused': 2.0, 'peer': 5.0}
    rows = [Row(name, 'ours' in name, samples_ms=[ms], median_ms=ms) for name, ms in times.items()]
    lines = markdown(Result('title', [*rows, Row('gone', False, problem='[why]')])).splitlines()
    cells = [[cell.strip() for cell in line.split('|')[1:-1]] for line in lines if '|' in line]
    assert [row[-1] for row in cells if '-' not in row[0]] == [
        'time / ours',
        '2.00x',
        '1.00x',
        '2.50x',
        '',
    ]
    assert lines[-1] == '- gone: `[why]`'
