"""The checkpoints in a run's work folder."""

import re
from pathlib import Path

from mmengine import Config

from mmringmo.errors import UserError
from mmringmo.files import StrPath, write_text


def last_checkpoint(work_dir: StrPath) -> Path | None:
    """Found by name: mmengine's pointer to it goes stale when a run is moved or killed."""
    paths = Path(work_dir).absolute().glob('*.pth')
    steps = {int(m[1]): p for p in paths if (m := re.fullmatch(r'(?:epoch|iter)_(\d+)', p.stem))}
    return steps[max(steps)] if steps else None


def claim_work_dir(cfg: Config, is_main: bool) -> None:
    """Refuse to train over another run's checkpoints, and point a resumption at the last one."""
    work_dir, last = Path(cfg.work_dir), last_checkpoint(cfg.work_dir)
    if cfg.get('resume') and cfg.get('load_from'):
        continues = Path(cfg.load_from).resolve().parent == work_dir.resolve()
    else:
        continues = cfg.resume = bool(cfg.get('resume') and last)
        if continues and is_main:
            write_text(work_dir / 'last_checkpoint', str(last))
    if not continues and any(work_dir.glob('*.pth')):
        choice = 'continue that run with --resume, or ' if last else ''
        raise UserError(f'{work_dir} already holds checkpoints: {choice}give another --work-dir')
