"""The output folder: whose it is, and what an interrupted run has already finished."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from mmringmo.errors import UserError
from mmringmo.manifest import MANIFEST, index_path

JOURNAL = '.unfinished.jsonl'  # a line per finished scene
SETTINGS = '.unfinished.json'  # the options of a run that is under way or was interrupted
LOCK = '.unfinished.lock'
DATA_FOLDERS = ('images', 'images2', 'masks')


def is_prepared(folder: Path) -> bool:
    """Whether `prepare` made this folder, finished or not."""
    if (folder / JOURNAL).is_file():
        return True
    return (folder / MANIFEST).is_file() and index_path(folder, 'train').is_file()


def check_free(out: Path) -> None:
    if out.exists() and not is_prepared(out) and (out.is_file() or any(out.iterdir())):
        raise UserError(f'{out} already holds something else: name a new or empty folder')


class Journal:
    """Results by key. A key covers all that its result depends on."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.results: dict[str, Any] = {}
        file.seek(0)
        for line in file:
            with suppress(ValueError):  # a line that a kill cut short
                self.results.update(json.loads(line))

    def add(self, key: str, result: Any) -> None:
        self.file.write('\n' + json.dumps({key: result}))
        self.file.flush()


@contextmanager
def unfinished(out: Path, settings: str) -> Iterator[Journal]:
    """Hold `out` for one run. After an interruption, only the same settings may go on with it."""
    out.mkdir(parents=True, exist_ok=True)
    (out / JOURNAL).touch()
    try:
        lock = FileLock(out / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise UserError(f'another `prepare` is writing {out}: wait for it to end') from error
    with lock, (out / JOURNAL).open('a+', encoding='utf-8') as file:
        earlier = (out / SETTINGS).read_text() if (out / SETTINGS).is_file() else ''
        if earlier not in ('', settings):
            raise UserError(
                f'{out} was begun with other settings ({earlier}): use those to finish it, '
                'delete it, or name another folder'
            )
        (out / SETTINGS).write_text(settings)
        try:
            yield Journal(file)
        except UserError:
            (out / SETTINGS).unlink()  # the remedy may be another option
            raise
    for name in (SETTINGS, LOCK, JOURNAL):
        (out / name).unlink(missing_ok=True)


def remove_leftovers(out: Path, wanted: set[str]) -> None:
    """Delete the tiles that an earlier attempt made and this one has no use for."""
    for folder in DATA_FOLDERS:
        for path in (out / folder).glob('*/*'):
            if path.relative_to(out).as_posix() not in wanted:
                path.unlink()
