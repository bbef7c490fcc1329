"""Finding the config to swap, and inheriting it."""

import os
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from mmengine import Config

from mmringmo.engine.config import read_config
from mmringmo.engine.data import nested_dicts
from mmringmo.errors import UserError
from mmringmo.files import StrPath, atomic
from mmringmo.swap.building import Part
from mmringmo.swap.text import config_text, overrides, plain


def toolbox_of(config: StrPath) -> str | None:
    toolbox, marked, _ = str(config).partition('::')
    return toolbox if marked and toolbox.isidentifier() else None


def locate(config: StrPath) -> Path:
    """A file, or `TOOLBOX::PATH` among the configs that a toolbox ships."""
    path = Path(config)
    if toolbox := toolbox_of(config):
        name = str(config).removeprefix(f'{toolbox}::')
        if not (spec := find_spec(toolbox)) or not spec.origin:
            raise UserError(f'{config} needs {toolbox}, which is not installed')
        folder = Path(spec.origin).parent / '.mim' / 'configs'
        path = folder / name
        if not path.is_file():
            raise UserError(f'{name} is not among the configs in {folder}')
    if not path.is_file():
        raise UserError(f'{config} is not a file: give a path, or mmdet::FOLDER/NAME.py')
    return path


def read(path: Path, out: Path | None = None) -> Part:
    """`out` is the file that is to inherit it."""
    cfg = read_config(path)
    # A config's text has a line with the path of each file that it is made of.
    files = filter(os.path.isfile, cfg.text.splitlines())
    if out and out.exists() and any(map(out.samefile, files)):
        raise UserError(f'{out} would replace a config that it inherits: give another name')
    if Config._is_lazy_import(str(path)):
        raise UserError(
            f'{path} imports its classes, so no config can name it as its _base_. Swap the copy '
            f"that mmengine.Config.fromfile({str(path)!r}).dump('flat.py') writes"
        )
    return plain(cfg.to_dict())


def write(out: Path, config: StrPath, old: Part, new: Part, scope: str | None) -> None:
    """Write `new` as its differences from `config`, if the file then loads as `new`."""
    path = locate(config)
    # A stock config may need its full path: `mmseg::` does not resolve on every release, and
    # `mmdet::` would move a classifier that mmdet ships into mmdet's scope.
    stock = [str(config), path.as_posix()]
    near = os.path.relpath(os.path.abspath(path), os.path.abspath(out.parent))
    bases = stock if toolbox_of(config) else [Path(near).as_posix()]
    entries = overrides(old, new)
    wanted = _unmarked(new, entries, scope)
    with atomic(out) as partial:
        for base in bases:
            partial.write_text(config_text(base, entries), encoding='utf-8')
            try:
                if _unmarked(read(partial), entries, scope) == wanted:
                    return
                problem = 'other values than were written'
            except (ImportError, UserError) as error:
                problem = str(error.__cause__ or error)
        raise UserError(f'a config at {out} cannot inherit {config}: it gives {problem}')


def _unmarked(cfg: Part, keys: Iterable[str], scope: str | None) -> Part:
    """Those entries, less the marks of a `TOOLBOX::` base that only repeat the default scope."""
    cfg = {key: plain(cfg.get(key)) for key in keys}
    for part in nested_dicts(cfg):
        if '_scope_' in part and part['_scope_'] == scope:
            del part['_scope_']
    return cfg
