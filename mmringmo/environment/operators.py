"""Getting an mmcv whose compiled operators run: from the cache, prebuilt, or built here."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from mmringmo.environment.packages import (
    MMCV,
    PIP,
    REPLACE,
    SETUP,
    off_pin,
    pip,
    release,
    requirements,
)
from mmringmo.errors import UserError

FIRST_CPP20_TORCH = (2, 14)
MEMORY_PER_JOB = 2 << 30


@dataclass(frozen=True)
class Probe:
    """What probe.py found. `cuda`: CUDA operators are wanted. `fault`: why they do not run."""

    torch: str
    torch_cuda: str | None
    gpu: bool
    cuda: bool
    architectures: str
    toolkit: str | None
    fault: str | None


def probe() -> Probe:
    script = Path(__file__).with_name('probe.py')
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    fault = None
    if done.returncode < 0:
        fault = f'Python crashed with signal {-done.returncode}'
    elif done.returncode:
        errors = re.findall(r'^[\w.]*(?:Error|Exception): .*', done.stderr, re.MULTILINE)
        fault = errors[-1] if errors else f'exit status {done.returncode}'
    if not (facts := re.search(r'^\{"torch".*', done.stdout, re.MULTILINE)):
        raise UserError(f'torch does not load ({fault}): run `pip uninstall torch`, then {SETUP}')
    return Probe(**json.loads(facts[0]), fault=fault)


def cache_folder(found: Probe) -> Path:
    """Where the wheel built for this Python, torch and CUDA is kept."""
    root = Path(os.environ.get('XDG_CACHE_HOME') or Path.home() / '.cache')
    parts = [
        sysconfig.get_config_var('SOABI') or sys.implementation.cache_tag,
        f'torch{found.torch}',
        f'cuda{found.torch_cuda}-sm{found.architectures}' if found.cuda else 'cpu',
    ]
    return root / 'mmringmo' / 'mmcv' / re.sub(r'[^\w.+-]+', '_', '-'.join(parts))


def install_mmcv(requirement: str) -> bool:
    """Make the operators of `requirement` (`onedl-mmcv==X`) run. False if they already did."""
    found = probe()
    if not found.fault and not off_pin({MMCV: requirement}):
        return False
    folder = cache_folder(found)
    pattern = f'onedl_mmcv-{requirement.partition("==")[2]}-*.whl'
    if cached := next(folder.glob(pattern), None):
        print(f'Installing mmcv from {cached}', flush=True)
        if _install_wheel(cached) and _operators_run():
            return True
    if _install_prebuilt(requirement) and _operators_run():
        return True
    _check_can_build(found)
    pip('install', '--quiet', *requirements('build').values())
    if not (_install_wheel(_build(requirement, found, folder)) and _operators_run()):
        raise UserError(f'the mmcv just built does not run: see {folder / "build.log"}')
    return True


def _operators_run() -> bool:
    if fault := probe().fault:
        print(f"That mmcv's operators do not run: {fault}", flush=True)
    return not fault


def _install_wheel(wheel: Path) -> bool:
    options = ['--quiet', '--no-index', '--no-deps', '--force-reinstall']
    return not subprocess.run([*PIP, 'install', *options, wheel]).returncode


def _install_prebuilt(requirement: str) -> bool:
    if os.environ.get('MMCV_BASE_URL') == '':
        return False
    print('Looking for a prebuilt mmcv', flush=True)
    command = [sys.executable, '-m', 'mim', 'install', requirement, '--only-binary=:all:']
    command += ['--no-index', '--no-deps', '--force-reinstall', '--retries=0', '--timeout=10']
    if failed := subprocess.run(command, capture_output=True).returncode:
        print('None fits this Python and torch, or their index is out of reach', flush=True)
    return not failed


def _check_can_build(found: Probe) -> None:
    if release('torch') >= FIRST_CPP20_TORCH:
        raise UserError(
            f'mmcv does not compile against torch {found.torch}, whose headers need C++20: '
            f'run {REPLACE} for the tested torch'
        )
    if os.name == 'posix' and not os.environ.get('CXX') and not shutil.which('c++'):
        raise UserError(
            'compiling mmcv needs a C++ compiler: install one (`apt install build-essential` on '
            f'Debian and Ubuntu) and run {SETUP} again'
        )
    if found.cuda and not (found.toolkit and shutil.which('nvcc', path=f'{found.toolkit}/bin')):
        raise UserError(
            f'compiling mmcv for the GPU needs nvcc: install the CUDA {found.torch_cuda} toolkit '
            'or name its folder in CUDA_HOME; to work on the CPU, `export CUDA_VISIBLE_DEVICES=`'
        )


def _jobs() -> int:
    if sys.platform != 'linux':
        return min(4, os.cpu_count() or 1)
    memory = os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE')
    return max(1, min(len(os.sched_getaffinity(0)), memory // MEMORY_PER_JOB))


def _build(requirement: str, found: Probe, folder: Path) -> Path:
    """Compile a wheel into `folder`, printing progress."""
    environment = {'CFLAGS': '-g0 -O2', 'MAX_JOBS': str(_jobs()), **os.environ}
    # torch compiles in parallel only if it finds ninja, and the venv may not be activated.
    environment['PATH'] = os.pathsep.join([sysconfig.get_path('scripts'), *os.get_exec_path()])
    environment['PYTHONUNBUFFERED'] = '1'
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / 'build.log'
    device = 'CUDA' if found.cuda else 'CPU'
    print(f"Compiling mmcv's {device} operators, once. This takes minutes. Log: {log}", flush=True)
    with tempfile.TemporaryDirectory(dir=folder) as partial:
        # In isolation the build cannot see torch and leaves the operators out, silently, and
        # pip's own cache may hold such a wheel.
        command = [*PIP, 'wheel', '--verbose', '--no-deps', '--no-build-isolation']
        command += ['--no-cache-dir', f'--no-binary={MMCV}', '--wheel-dir', partial, requirement]
        if _run_with_progress(command, environment, log):
            text = log.read_text(encoding='utf-8')
            cause = re.search(r'^.*error\b:.*', text, re.MULTILINE | re.IGNORECASE)
            detail = f' ({cause[0].strip()})' if cause else ''
            raise UserError(f'compiling mmcv failed{detail}: see {log}')
        wheel = next(Path(partial).glob('*.whl'))
        return wheel.replace(folder / wheel.name)


def _run_with_progress(command: list[str], environment: dict[str, str], log: Path) -> int:
    """Run `command` into `log`, turning ninja's `[3/78]` into a line for every 5%."""
    start, shown = time.monotonic(), -1
    with (
        log.open('w', encoding='utf-8', buffering=1) as file,
        subprocess.Popen(
            command,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors='replace',
        ) as process,
    ):
        for line in process.stdout or ():
            file.write(line)
            if step := re.match(r'\s*\[(\d+)/(\d+)\]', line):
                done, total = int(step[1]), int(step[2])
                if 20 * done // total != shown:
                    shown = 20 * done // total
                    print(f'  {done}/{total} files, {time.monotonic() - start:.0f} s', flush=True)
    return process.returncode
