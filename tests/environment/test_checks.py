from mmringmo.cli import main
from mmringmo.environment.checks import config_copies
from tests.support.fake_stack import torch_files


def test_this_environment_is_healthy(capsys):
    assert main(['doctor']) == 0
    assert 'box_iou_rotated gave the right answer' in capsys.readouterr().out


def test_an_empty_environment_is_sent_to_setup(bare):
    report = bare.mmringmo('doctor', status=1)
    assert 'torch, torchvision, onedl-mmengine' in report
    assert 'run `python -m mmringmo setup`' in report
    message = bare.mmringmo('train', 'ringmo-lite_ucm.py', status=1)
    assert message == 'error: mmengine is not installed: run `python -m mmringmo setup`\n'


def test_one_toolbox_is_enough(installed):
    installed.pip('uninstall', '--yes', 'onedl-mmpretrain', 'onedl-mmrotate', 'onedl-mmdetection')
    assert 'not installed; it is needed for pretrain, classify' in installed.mmringmo('doctor')


def test_operators_that_crash_python_are_a_finding(installed):
    (installed.site / 'mmcv' / '_ext.py').write_text('import os; os.kill(os.getpid(), 9)')
    assert 'Python crashed with signal 9' in installed.mmringmo('doctor', status=1)


def test_transformers_5_is_blamed_only_if_it_is_installed(installed):
    crash = "raise TypeError('NoneType takes no arguments')"
    (installed.site / 'mmpretrain' / 'models.py').write_text(crash)
    assert 'transformers' not in installed.mmringmo('doctor', status=1)
    installed.install('transformers', '5.1.0', {})
    assert 'pip install "transformers<5"' in installed.mmringmo('doctor', status=1)
    assert 'pip install "transformers<5"' in installed.mmringmo('setup')


def test_numpy_2_beside_an_old_torch(installed):
    installed.install('torch', '2.1.2', torch_files('2.1.2'))
    installed.install('numpy', '2.0.0', {})
    assert 'pip install "numpy<2"' in installed.mmringmo('doctor', status=1)


def test_copies_of_configs_are_found_through_links(tmp_path):
    root = tmp_path / 'clone'
    for name in ('configs/classify/a.py', 'configs/_base_/b.py', 'other/b.py', '../runs/a.py'):
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
    assert config_copies(root, root / 'configs') == []
    (root / 'work_dirs').symlink_to(tmp_path / 'runs')
    assert config_copies(root, root / 'configs') == [root / 'work_dirs' / 'a.py']
