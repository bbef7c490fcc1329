"""Tiny packages under the stack's names, with the same traps, for real pip to install."""

import inspect
import io
import re
import tarfile

from mmringmo.environment.packages import MMCV, RELEASES, requirements

TORCH = """
import os
from types import SimpleNamespace as Namespace
__version__, pi = '{version}', 3.14
version = Namespace(cuda='13.0')
cuda = Namespace(
    is_available=lambda: 'FAKE_GPU' in os.environ,
    device_count=lambda: 1,
    get_device_capability=lambda index: (9, 0),
)
def tensor(rows, device):
    return rows
"""
OPS = """
from types import SimpleNamespace as Namespace
from mmcv._ext import CUDA, IOU
def box_iou_rotated(a, b):
    return Namespace(item=lambda: IOU)
def get_compiling_cuda_version():
    return CUDA
"""


def write_wheel(folder, name, version, files):
    from pathlib import Path
    from zipfile import ZipFile

    stem = f'{name.replace("-", "_")}-{version}'
    info = f'{stem}.dist-info'
    files = files | {
        f'{info}/METADATA': f'Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n',
        f'{info}/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    }
    record = ''.join(f'{path},,{len(text)}\n' for path, text in files.items())
    Path(folder).mkdir(parents=True, exist_ok=True)
    with ZipFile(Path(folder, f'{stem}-py3-none-any.whl'), 'w') as archive:
        for path, text in (files | {f'{info}/RECORD': f'{record}{info}/RECORD,,\n'}).items():
            archive.writestr(path, text)
    return Path(archive.filename)


def pin(name):
    return requirements('stack')[name].partition('==')[2]


def torch_files(version):
    return {
        'torch/__init__.py': TORCH.format(version=version),
        'torch/utils/cpp_extension.py': "import os\nCUDA_HOME = os.environ.get('CUDA_HOME')",
    }


def mmcv_files(extension=None):
    files = {'mmcv/__init__.py': 'import cv2', 'mmcv/ops.py': OPS}
    return files | ({'mmcv/_ext.py': extension} if extension else {})


def extension(iou='1 / 3', cuda='not available'):
    return f'IOU, CUDA = {iou}, {cuda!r}'


def write_mmcv_source(folder):
    """As the real one, it compiles for the GPU that torch sees, and nothing without torch."""
    backend = f"""
import importlib.util, os
{inspect.getsource(write_wheel)}
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    files = {mmcv_files()!r}
    if importlib.util.find_spec('torch'):
        import torch
        for step in range(1, 101):
            print(f'[{{step}}/100] c++ -c operator.cpp')
        if 'FAKE_BUILD_ERROR' in os.environ:
            raise SystemExit('operator.cpp:7: error: out of memory')
        gpu = torch.cuda.is_available()
        files['mmcv/_ext.py'] = {extension(cuda='13.0')!r} if gpu else {extension()!r}
    return write_wheel(wheel_directory, {MMCV!r}, {pin(MMCV)!r}, files).name

def prepare_metadata_for_build_wheel(metadata_directory, config_settings=None):
    from zipfile import ZipFile
    wheel = write_wheel('metadata', {MMCV!r}, {pin(MMCV)!r}, {{}})
    ZipFile(wheel).extractall(metadata_directory)
    return os.listdir(metadata_directory)[0]
"""
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    stem = f'onedl_mmcv-{pin(MMCV)}'
    with tarfile.open(folder / f'{stem}.tar.gz', 'w:gz') as archive:
        for name, text in {'backend.py': backend, 'pyproject.toml': project}.items():
            member = tarfile.TarInfo(f'{stem}/{name}')
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


def write_index(folder):
    """A folder for pip's --find-links with all that set-up asks for."""
    files = {
        'torch': torch_files(pin('torch')),
        'torchvision': {'torchvision/__init__.py': ''},
        'opencv-python': {'cv2/__init__.py': "raise ImportError('libGL.so.1: cannot open')"},
        'opencv-python-headless': {'cv2/__init__.py': "__version__ = '4.12'"},
    }
    for module, (name, *_) in RELEASES.items():
        if module != 'mim':
            files[name] = {f'{module}/{part}.py': '' for part in ('__init__', 'models', 'datasets')}
    wanted = requirements('runtime') | requirements('stack') | requirements('build')
    wanted |= requirements('onnx')
    del wanted[MMCV]
    for name, line in wanted.items():
        lowest = re.search(r'[=>]=([\d.]+)', line)
        write_wheel(folder, name, lowest[1] if lowest else '0', files.get(name, {}))
    write_mmcv_source(folder)
