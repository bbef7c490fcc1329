"""The differences between two configs, as a config file and as lines to read."""

import keyword
import math
from collections.abc import Iterator
from typing import Any

from mmringmo.swap.building import Part

WIDTH = 100
_ABSENT = object()


def plain(value: Any) -> Any:
    """A copy in builtin containers, in which no two places share one."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return value


def overrides(old: Part, new: Part) -> Part:
    """What a config that inherits `old` must say to be `new`. Lists are replaced whole."""
    changed = {}
    for key, value in new.items():
        before = old.get(key, _ABSENT)
        if before is value or before == value:
            continue
        if isinstance(value, dict) and before is not _ABSENT:
            merges = isinstance(before, dict) and before.keys() <= value.keys()
            value = overrides(before, value) if merges else {'_delete_': True, **value}
        changed[key] = value
    return changed


def config_text(base: str, entries: Part) -> str:
    lines = [f'_base_ = {base!r}', '']
    lines += [f'{key} = {_code(value, 0, len(key) + 3)}' for key, value in entries.items()]
    return '\n'.join(lines) + '\n'


def changes(old: Any, new: Any, path: str = '') -> Iterator[str]:
    """One line for each entry that differs. A part of another type is one change."""
    if old is new or old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict) and old.get('type') == new.get('type'):
        for key in {**old, **new}:
            yield from changes(old.get(key, _ABSENT), new.get(key, _ABSENT), f'{path}.{key}')
    elif _are_parts(old) and _are_parts(new) and len(old) == len(new):
        for i, pair in enumerate(zip(old, new, strict=True)):
            yield from changes(*pair, f'{path}[{i}]')
    else:
        yield f'{path[1:]}: {_summary(old)} -> {_summary(new)}'


def _are_parts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _summary(value: Any) -> str:
    if value is _ABSENT:
        return 'unset'
    if isinstance(value, dict) and 'type' in value:
        shown = ('lr', 'out_indices', 'out_channels', 'out_strides', 'checkpoint')
        details = ', '.join(f'{key}={value[key]}' for key in shown if key in value)
        return f'{value["type"]}({details})' if details else str(value['type'])
    if value and _are_parts(value):
        return f'[{", ".join(map(_summary, value))}]'
    return _code(value, None)


def _code(value: Any, indent: int | None, taken: int = 0) -> str:
    """On one line if that fits beside the `taken` columns, or if `indent` is None."""
    if isinstance(value, dict):
        named = all(str(key).isidentifier() and not keyword.iskeyword(key) for key in value)
        items = [(f'{key}=' if named else f'{key!r}: ', item) for key, item in value.items()]
        start, end = ('dict(', ')') if named else '{}'
    elif isinstance(value, list | tuple):
        items = [('', item) for item in value]
        start, end = '[]' if isinstance(value, list) else '()'
    else:
        is_special = isinstance(value, float) and not math.isfinite(value)
        return f"float('{value}')" if is_special else repr(value)
    comma = ',' if isinstance(value, tuple) and len(value) == 1 else ''
    line = start + ', '.join(label + _code(item, None) for label, item in items) + comma + end
    if indent is None or indent + taken + len(line) < WIDTH:
        return line
    inner = indent + 4
    rows = [f'{" " * inner}{label}{_code(item, inner, len(label))},\n' for label, item in items]
    return f'{start}\n{"".join(rows)}{" " * indent}{end}'
