import ast
import json
import shutil
import subprocess
import sys
from collections import Counter
from email import message_from_bytes
from importlib.metadata import packages_distributions
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement

from mmringmo.demo.scenes import write_source
from mmringmo.environment.packages import requirements
from mmringmo.errors import STACK
from mmringmo.names import name_key
from tests.support.venvs import ROOT, SITE_PACKAGES, Venv

CONFIG = 'ringmo-lite_ucm.py'
FILES = ('setup.py', 'pyproject.toml', 'MANIFEST.in', 'README.md', 'LICENSE', 'model-index.yml')
FOLDERS = ('mmringmo', 'configs', 'requirements', 'tools')

# One process, since importing mim is slow. The bad --precision stops each script in its parser.
MIM_COMMANDS = f"""
import subprocess, mim
from mmringmo.environment import configs_dir
print('configs', (configs_dir() / 'classify' / '{CONFIG}').is_file())
print(*mim.get_model_info('mmringmo')['config'], flush=True)
mim.run('mmringmo', 'train', other_args=['--help'])
for command, argument in ((mim.train, 1), (mim.test, 'model.pth')):
    try:
        command('mmringmo', '{CONFIG}', argument, other_args=['--precision', 'bad'])
    except subprocess.CalledProcessError:
        pass
"""


def files_in(root, folder):
    paths = (path for path in (root / folder).rglob('*') if '__pycache__' not in path.parts)
    return {path.relative_to(root).as_posix() for path in paths if path.is_file()}


@pytest.fixture(scope='module')
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp('source') / 'my clone'
    for name in FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns('__pycache__'))
    for name in FILES:
        shutil.copy(ROOT / name, folder)
    git = ['git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com']
    for command in (['init'], ['add', '.'], ['commit', '--no-gpg-sign', '-m', 'Test']):
        subprocess.run([*git, *command], cwd=folder, check=True, capture_output=True)
    return folder


def build(kind, source, folder):
    command = [sys.executable, '-m', 'build', '--no-isolation', *kind, '--outdir', folder, source]
    subprocess.run(command, check=True)
    return next(folder.glob('*.whl'))


@pytest.fixture(scope='module')
def wheel(clone, tmp_path_factory):
    """Built from the source archive, so that the archive is checked too."""
    return build([], clone, tmp_path_factory.mktemp('dist'))


def installed(folder, *source):
    venv = Venv(folder, SITE_PACKAGES)
    venv.pip('install', '--no-deps', '--no-build-isolation', '--ignore-installed', *source)
    return venv


def test_the_wheel_holds_every_file_of_the_package_and_openmims_layout(clone, wheel):
    expected = files_in(clone, 'mmringmo') | {'mmringmo/.mim/model-index.yml'}
    for folder in ('configs', 'tools', 'requirements'):
        expected |= {f'mmringmo/.mim/{name}' for name in files_in(clone, folder)}
    assert {name for name in ZipFile(wheel).namelist() if name.startswith('mmringmo/')} == expected


def test_a_plain_install_leaves_a_users_stack_alone(wheel):
    archive = ZipFile(wheel)
    [name] = [name for name in archive.namelist() if name.endswith('/METADATA')]
    needs = list(map(Requirement, message_from_bytes(archive.read(name)).get_all('Requires-Dist')))
    plain = {need.name: need.specifier for need in needs if not need.marker}
    everything = {n.name for n in needs if n.marker and n.marker.evaluate({'extra': 'all'})}
    assert {'torch', 'onedl-mmcv', 'pytest'} <= everything
    assert everything == {need.name for need in needs if need.marker}
    assert not everything & set(plain)
    assert {bound.operator for bounds in plain.values() for bound in bounds} == {'>='}
    assert '1.26.4' in plain['numpy']


def test_every_import_is_a_declared_requirement():
    modules = set()
    for path in (ROOT / 'mmringmo').rglob('*.py'):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.split('.')[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.split('.')[0])
    # Triton comes with torch, and timm and SAHI are optional peers of the benchmark.
    modules -= {'mmringmo', 'triton', 'timm', 'sahi', *STACK, *sys.stdlib_module_names}
    declared = set(
        map(name_key, requirements('runtime') | requirements('stack') | requirements('onnx'))
    )
    providers = packages_distributions()
    assert [m for m in modules if not declared & set(map(name_key, providers.get(m, [])))] == []


def test_config_names_are_unique():
    names = Counter(path.name for path in (ROOT / 'configs').rglob('*.py'))
    assert names[CONFIG] == 1
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize('kind', ['editable', 'wheel', 'git'])
def test_mim_finds_the_scripts_configs_and_index(kind, clone, wheel, tmp_path):
    if kind == 'editable':
        build(['--wheel'], clone, tmp_path / 'dist')  # its build/ must hold no second config
    source = {'editable': ['-e', clone], 'wheel': [wheel], 'git': [f'git+{clone.as_uri()}']}[kind]
    venv = installed(tmp_path / 'venv', *source)
    assert not list(clone.glob('*.egg-info'))  # it would mislead a mim that is run there
    output = venv.run('-c', MIM_COMMANDS)
    root = clone if kind == 'editable' else venv.site / '_mmringmo' / '.mim'
    assert 'configs True' in output
    assert f'configs/classify/{CONFIG}' in output.partition('Use the script')[0]
    for script in ('train', 'test'):
        assert f'{root}/tools/{script}.py {root}/configs/classify/{CONFIG}' in output
        assert f'mmringmo {script}: error: argument --precision' in output
    assert '--gpus' not in output  # mim passes it to a script whose help has the word


def test_mim_trains_and_tests_from_an_installed_wheel(wheel, tmp_path):
    venv = installed(tmp_path / 'venv', wheel)
    write_source('classify', tmp_path / 'source', 24)
    venv.mmringmo('prepare', 'folders', tmp_path / 'source', tmp_path / 'data')
    encoder = 'embed_dims=16 depths=(1,1,1,1) num_heads=(1,1,1,1)'
    options = ['--data', tmp_path / 'data', '--work-dir', 'run', '--cfg-options']
    options += [f'model.backbone.{entry}' for entry in encoder.split()]
    options += ['model.head.in_channels=128']
    recipe = ['--init', 'none', '--iters', '2', '--batch-size', '2']
    venv.run('-m', 'mim', 'train', 'mmringmo', CONFIG, *recipe, *options)
    checkpoint = ['--checkpoint', 'run/iter_2.pth']
    venv.run('-m', 'mim', 'test', 'mmringmo', CONFIG, *checkpoint, *options)
    assert 'OA' in json.loads((venv.cwd / 'run' / 'scores.json').read_text())['overall']
