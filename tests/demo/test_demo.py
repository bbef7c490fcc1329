import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmringmo.cli import main
from mmringmo.demo import run
from mmringmo.demo.scenes import write_source
from mmringmo.tasks import TASKS


def test_all_tasks_reach_the_report(tmp_path, monkeypatch):
    load_config = run.load_config

    def shortened(config, options):
        options.iters, options.batch_size = 2, 2
        options.cfg_options = options.cfg_options | {'default_hooks.logger.interval': 1}
        return load_config(config, options)

    monkeypatch.setattr(run, 'SCENES', 18)
    monkeypatch.setattr(run, 'load_config', shortened)
    out = tmp_path / 'my demo'
    assert main(['demo', '--task', 'classify', '--out', str(out)]) == 0
    first = json.loads((out / 'results.json').read_text())
    assert list(first) == ['pretrain', 'classify']
    assert first['pretrain']['checkpoint'] in (out / 'classify/run/config.py').read_text()

    assert main(['demo', '--out', str(out)]) == 0
    results = json.loads((out / 'results.json').read_text())
    assert results['classify'] == first['classify']
    page = (out / 'report.html').read_text(encoding='utf-8')
    for name, task in TASKS.items():
        assert Path(results[name]['checkpoint']).is_file()
        assert f'{task.metric} {results[name]["metrics"][task.metric]:.1f}' in page
    assert page.count('src="data:image/jpeg') == len(TASKS)


def test_a_folder_with_other_files_is_left_alone(tmp_path, capsys):
    (tmp_path / 'report.html').write_text('mine')
    assert main(['demo', '--out', str(tmp_path)]) == 1
    assert 'holds other files' in capsys.readouterr().err
    assert (tmp_path / 'report.html').read_text() == 'mine'


@pytest.mark.parametrize('task', TASKS)
def test_scenes_repeat_by_seed_and_never_within_a_run(task, tmp_path):
    def pixels(folder, seed):
        write_source(task, tmp_path / folder, 7, seed)
        paths = sorted((tmp_path / folder).rglob('*.png'))
        return [np.asarray(Image.open(path)).tobytes() for path in paths]

    first = pixels('a', 0)
    assert first == pixels('b', 0)
    assert len({*first, *pixels('c', 1)}) == 2 * len(first)
