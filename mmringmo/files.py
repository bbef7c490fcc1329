"""Writing files so that a reader never meets half of one, and reading our versioned ones."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from mmringmo.errors import UserError

StrPath = str | os.PathLike[str]
Content = TypeVar('Content')


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yield a hidden sibling with the same suffix, which becomes `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.{path.stem}.partial{path.suffix}')
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding='utf-8')


def write_json(path: StrPath, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + '\n')


def read_versioned(
    path: Path, version: int, parse: Callable[[dict[str, Any]], Content], command: str
) -> Content:
    """`parse` of the JSON that `command` wrote, less its `format_version`."""
    try:
        fields = json.loads(path.read_text(encoding='utf-8-sig'))
        found = fields.pop('format_version')
        if found == version:
            return parse(fields)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise UserError(f'{path} is damaged ({error!r}): run `{command}` again') from error
    raise UserError(
        f'{path} has format version {found}, and this release reads version {version}: '
        'upgrade mmringmo'
    )
