"""The guides' examples, word for word, in a folder whose `ringmo-lite_ucm.py` is a narrow one."""

import json
import os
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope

from mmringmo.cli import main
from mmringmo.engine.config import Options, load_config
from mmringmo.engine.survival import survival_hooks
from mmringmo.weights.read import read_checkpoint
from tests.support import guides
from tests.support.forks import LOOPBACK, Fork, free_port
from tests.support.layouts import write_download
from tests.support.small import prepared, small_options

CONFIG = 'ringmo-lite_ucm.py'
SRUN = f"""#!{sys.executable}
import json, os, sys
json.dump([sys.argv[1:], os.environ['MASTER_PORT']], open('srun.json', 'w'))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    import_module('mmpretrain.models')
    cfg = load_config(CONFIG, Options(cfg_options=small_options(CONFIG)))
    cfg.pop('work_dir')
    cfg.train_dataloader.dataset.indices = 8
    cfg.dump(tmp_path / CONFIG)
    (tmp_path / 'data').mkdir()
    (tmp_path / 'data/ucm').symlink_to(prepared('ucm'))
    monkeypatch.chdir(tmp_path)


def scores_in(work_dir):
    return json.loads(Path(work_dir, 'scores.json').read_text())


def launch(module, *arguments):
    """What the program prints."""
    variables = dict(LOOPBACK, PET_MASTER_PORT=free_port(), CUDA_VISIBLE_DEVICES='')
    command = [sys.executable, '-m', module, *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_mim_trains_and_torchrun_tests_on_two_processes():
    by_mim = guides.commands('distributed.md', 'mim')[0]
    assert launch('mim', *by_mim, '--port', free_port()).count('Checkpoint: ') == 1
    checkpoint = 'work_dirs/ringmo-lite_ucm/epoch_2.pth'
    assert read_checkpoint(checkpoint)['meta']['iter'] == 2 * 8 // (2 * 2)

    launch('torch.distributed.run', *guides.commands('distributed.md', 'torchrun')[0])
    assert main(['test', CONFIG, checkpoint, '--data', 'data/ucm', '--work-dir', 'one']) == 0
    assert scores_in('work_dirs/ringmo-lite_ucm') == scores_in('one')


def test_slurm(tmp_path, monkeypatch):
    """`srun` notes its command, which two warm processes then run with Slurm's variables."""
    for name, script in {'srun': SRUN, 'scontrol': '#!/bin/sh\necho 127.0.0.1\n'}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv('PATH', str(tmp_path), prepend=os.pathsep)

    def as_tasks(run, arguments, port):
        def task():
            sys.argv = arguments
            with pytest.raises(SystemExit) as status:
                run(arguments[0], run_name='__main__')
            return status.value.code

        job = dict(SLURM_NTASKS='2', SLURM_NODELIST='n', MASTER_PORT=port, GLOO_SOCKET_IFNAME='lo')
        tasks = [Fork(task, SLURM_PROCID=n, SLURM_LOCALID=n, **job) for n in '01']
        assert [task.result() for task in tasks] == [0, 0]

    launch('mim', *guides.commands('distributed.md', 'mim')[1], '--port', free_port())
    command, port = json.loads(Path('srun.json').read_text())
    assert '--ntasks=2' in command
    as_tasks(runpy.run_path, command[command.index('-u') + 1 :], port)
    assert read_checkpoint('runs/slurm/epoch_2.pth')['meta']['iter'] == 2 * 8 // (2 * 2)

    as_tasks(runpy.run_module, guides.commands('distributed.md', 'srun python -m')[0], free_port())
    tested = sum(map(sum, scores_in('runs/slurm')['confusion']))
    assert (
        tested == json.loads(Path('data/ucm/dataset.json').read_text())['splits']['test']['images']
    )


def test_interruptions():
    first, second = guides.commands('interruptions.md')
    assert main(first) == 0
    Path('run/epoch_2.pth').unlink()
    written = Path('run/epoch_1.pth').stat().st_mtime_ns
    assert main(second) == 0
    assert (
        Path('run/epoch_2.pth').is_file() and Path('run/epoch_1.pth').stat().st_mtime_ns == written
    )
    assert guides.run_python('interruptions.md')['default_hooks'] == survival_hooks(Config())


def test_the_python_api(capsys):
    write_download('ucm', 'download')
    Path('my_scenes').symlink_to(next(Path('download').rglob('Images')))
    names = guides.run_python('python.md')
    assert names['checkpoint'].name.startswith('best_OA')
    assert names['scores'].overall == scores_in('run')['overall']
    assert 'run already holds checkpoints' in capsys.readouterr().out


def test_the_pretraining_pipeline():
    with DefaultScope.overwrite_default_scope('mmpretrain'):
        pipeline = Compose(guides.run_python('pretraining.md')['pipeline'])
    sample = pipeline({'img_path': str(next(prepared('ucm').rglob('*.tif')))})
    assert sample['data_samples'].mask.sum() == 25 * 615


def test_the_original_releases_of_the_guide_are_those_that_make_tests():
    makefile = (guides.DOCS.parent / 'Makefile').read_text().replace("'", '').split()
    (conda,) = guides.commands('install.md', 'micromamba create -n mm -c')
    (pip,) = guides.commands('install.md', "pip install 'numpy<2'")
    assert {*conda, *pip} <= set(makefile)
