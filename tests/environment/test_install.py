import shutil

import pytest

from mmringmo.environment.packages import MMCV
from tests.support.fake_stack import extension, mmcv_files, pin, torch_files, write_wheel
from tests.support.venvs import SITE_PACKAGES


def cached(venv):
    return sorted(path.parent.name for path in venv.folder.glob('cache/mmringmo/mmcv/*/*.whl'))


def forget_mmcv(venv):
    shutil.rmtree(venv.folder / 'cache' / 'mmringmo')
    (venv.site / 'mmcv' / '_ext.py').unlink()


def test_first_setup_compiles_mmcv_with_progress_and_caches_it(first_setup):
    venv, output = first_setup
    assert (venv.site / 'mmcv' / '_ext.py').is_file()
    assert '50/100 files' in output and '51/100 files' not in output
    assert 'prebuilt' not in output
    [name] = cached(venv)
    assert name.endswith(f'-torch{pin("torch")}-cpu')


def test_second_setup_does_not_even_run_pip(installed):
    (installed.site / 'pip.py').write_text('raise SystemExit(1)')
    assert installed.mmringmo('setup').startswith('The stack was already installed')


def test_mmcv_from_a_plain_pip_install_is_named_and_replaced_from_the_cache(installed):
    installed.pip('install', '--force-reinstall', MMCV)
    report = installed.mmringmo('doctor', status=1)
    assert 'without its operators' in report and 'run `python -m mmringmo setup`' in report
    output = installed.mmringmo('setup')
    assert 'Installing mmcv from' in output and 'Compiling' not in output
    installed.mmringmo('doctor')


def test_another_build_of_onnxruntime_is_kept(installed):
    installed.pip('uninstall', '--yes', 'onnx', 'onnxruntime')
    installed.install('onnxruntime-gpu', '1.20.0', {'onnxruntime/__init__.py': 'gpu = True'})
    installed.mmringmo('setup')
    found = sorted(path.name.split('-')[0] for path in installed.site.glob('onnx*.dist-info'))
    assert found == ['onnx', 'onnxruntime_gpu']


def test_a_damaged_cached_wheel_is_built_again(installed):
    next(installed.folder.glob('cache/mmringmo/mmcv/*/*.whl')).write_text('cut short')
    (installed.site / 'mmcv' / '_ext.py').unlink()
    assert 'Compiling' in installed.mmringmo('setup')


@pytest.mark.parametrize(('iou', 'compiled'), [('1 / 3', False), ('0.5', True), (None, True)])
def test_mim_finds_a_prebuilt_wheel_which_is_kept_if_it_works(installed, tmp_path, iou, compiled):
    forget_mmcv(installed)
    installed.borrow(installed.visible, SITE_PACKAGES)  # for the real mim
    if iou:
        folder = tmp_path / f'cu130-torch{pin("torch").replace(".", "")}' / 'simple' / MMCV
        wheel = write_wheel(folder, MMCV, pin(MMCV), mmcv_files(extension(iou)))
        (folder / 'index.html').write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    output = installed.mmringmo('setup', MMCV_BASE_URL=tmp_path.as_uri())
    assert ('Compiling' in output) == compiled
    assert (installed.site / 'mmcv' / '_ext.py').read_text() == extension()


def test_a_failed_build_names_its_cause_and_caches_nothing(installed):
    forget_mmcv(installed)
    message = installed.mmringmo('setup', status=1, FAKE_BUILD_ERROR='1').splitlines()[-1]
    assert 'operator.cpp:7: error: out of memory' in message and message.endswith('build.log')
    assert cached(installed) == []


def test_a_missing_compiler_is_named(installed):
    forget_mmcv(installed)
    assert 'needs a C++ compiler' in installed.mmringmo('setup', status=1, CXX='', PATH='')


def test_a_gpu_gets_cuda_operators_cached_apart(installed, tmp_path):
    gpu = {'FAKE_GPU': '1', 'CUDA_HOME': str(tmp_path), 'TORCH_CUDA_ARCH_LIST': ''}
    assert 'compiled for the CPU only' in installed.mmringmo('doctor', status=1, **gpu)
    assert 'install the CUDA 13.0 toolkit' in installed.mmringmo('setup', status=1, **gpu)
    (tmp_path / 'bin').mkdir()
    (tmp_path / 'bin' / 'nvcc').touch(mode=0o755)
    assert "mmcv's CUDA operators" in installed.mmringmo('setup', **gpu)
    cpu, cuda = cached(installed)
    assert cpu.endswith('-cpu') and cuda.endswith('-cuda13.0-sm9.0')


@pytest.mark.parametrize('damage', [('install', '--force-reinstall'), ('uninstall', '--yes')])
def test_opencv_broken_by_its_desktop_build_is_named_and_restored(installed, damage):
    installed.pip(*damage, 'opencv-python')
    assert '--no-deps opencv-python-headless==' in installed.mmringmo('doctor', status=1)
    installed.mmringmo('setup')
    assert installed.run('-c', 'import cv2; print(cv2.__version__)') == '4.12\n'


def test_the_original_releases_are_replaced_only_when_asked(installed):
    installed.install('mmdet', '3.3.0', {'mmdet/__init__.py': 'original = True'})
    assert 'mmdet 3.3.0 installed over onedl-mmdetection' in installed.mmringmo('doctor', status=1)
    [message] = installed.mmringmo('setup', status=1).splitlines()
    assert 'mmdet 3.3.0' in message and '--replace' in message
    assert (installed.site / 'mmdet' / '__init__.py').read_text() == 'original = True'
    installed.mmringmo('setup', '--replace')
    assert (installed.site / 'mmdet' / '__init__.py').read_text() == ''


def test_another_torch_is_replaced_or_kept_only_when_asked(installed):
    installed.install('torch', '2.14.1', torch_files('2.14.1'))
    (installed.site / 'mmcv' / '_ext.py').write_text("raise ImportError('undefined symbol')")
    assert 'does not compile against torch 2.14.1' in installed.mmringmo('doctor', status=1)
    assert 'torch 2.14.1), so nothing was changed' in installed.mmringmo('setup', status=1)
    assert 'C++20' in installed.mmringmo('setup', '--keep-torch', status=1)

    installed.install('torch', '2.8.0+cu128', torch_files('2.8.0+cu128'))
    installed.mmringmo('setup', '--keep-torch')
    assert cached(installed)[1].endswith('-torch2.8.0+cu128-cpu')
    installed.mmringmo('setup', '--replace')
    assert installed.run('-c', 'import torch; print(torch.__version__)').strip() == pin('torch')
