"""The checkpoints in a run's work folder."""

import errno
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch
from zipfile import is_zipfile

from mmengine import Config
from mmengine.dist import is_main_process

from mmringmo.errors import UserError
from mmringmo.files import StrPath, write_text

POINTER = 'last_checkpoint'  # mmengine resumes from the path in this file
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def last_checkpoint(work_dir: StrPath) -> Path | None:
    """The last whole one, by name: mmengine's pointer goes stale when a run is moved or killed."""
    folder = Path(work_dir).absolute()
    paths = folder.glob('*.pth')
    steps = {int(m[1]): p for p in paths if (m := re.fullmatch(r'(?:epoch|iter)_(\d+)', p.stem))}
    found = [steps[step] for step in sorted(steps, reverse=True)]
    found.append(Path(_pointed_at(folder)))  # a config may choose other names, or another folder
    return next(filter(is_zipfile, found), None)  # a zip file ends with its index


def can_resume(work_dir: StrPath) -> bool:
    return bool(last_checkpoint(work_dir)) or '://' in _pointed_at(Path(work_dir))


def _pointed_at(work_dir: Path) -> str:
    pointer = work_dir / POINTER
    return pointer.read_text(encoding='utf-8').strip() if pointer.is_file() else ''


def point_at_last(work_dir: StrPath) -> None:
    if is_main_process() and (last := last_checkpoint(work_dir)):
        write_text(Path(work_dir, POINTER), str(last))


def claim_work_dir(cfg: Config) -> None:
    """Refuse to train over another run's checkpoints, and point a resumption at the last one."""
    work_dir, last = Path(cfg.work_dir), last_checkpoint(cfg.work_dir)
    if cfg.get('resume') and cfg.get('load_from'):
        source = Path(cfg.load_from)
        if source.is_file() and not is_zipfile(source):
            raise UserError(f'{source} is not a whole checkpoint: resume from another one')
        folders = (work_dir, last.parent) if last else (work_dir,)
        continues = source.resolve().parent in map(Path.resolve, folders)
    elif continues := bool(cfg.get('resume') and can_resume(work_dir)):
        point_at_last(work_dir)
    else:
        cfg.resume = False
    if not continues and (can_resume(work_dir) or any(work_dir.glob('[!.]*.pth'))):
        choice = 'continue that run with --resume, or ' if can_resume(work_dir) else ''
        raise UserError(f'{work_dir} already holds checkpoints: {choice}give another --work-dir')


def what_is_saved(work_dir: StrPath) -> str:
    last = last_checkpoint(work_dir)
    return f'The last good checkpoint is {last}' if last else 'No checkpoint has been saved yet'


@contextmanager
def reporting_a_full_disk(work_dir: StrPath) -> Iterator[None]:
    try:
        with patch.object(logging, 'raiseExceptions', False):  # a traceback for each lost line
            yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise UserError(
            f'cannot write {error.filename or f"to {work_dir}"} ({error.strerror}): free some '
            f'space, then repeat the command with --resume. {what_is_saved(work_dir)}'
        ) from error
