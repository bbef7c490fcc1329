"""The objects in one VOC, FAIR1M or DOTA label file."""

import math
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from mmringmo.errors import UserError
from mmringmo.prepare.scenes import Objects
from mmringmo.prepare.source import File

_FLAGS = {'': False, '0': False, 'false': False, '1': True, '2': True, 'true': True}


def numbers(values: Sequence[object], count: int, where: object) -> list[float]:
    try:
        parsed = [float(value) for value in values]  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        parsed = []
    if len(parsed) != count or not all(
        math.isfinite(value) and abs(value) < 1e9 for value in parsed
    ):
        raise UserError(f'{where} needs {count} numbers such as 12.5, but has {values!r:.200}')
    return parsed


def flag(value: object, where: object) -> bool:
    try:
        return _FLAGS[str(value or '').strip().casefold().removesuffix('.0')]
    except KeyError:
        raise UserError(f'{where} has the difficulty {value!r}: write 0 or 1') from None


def make_objects(
    rows: Sequence[tuple[list[float], str, bool]],
    coordinates: int,
    size: tuple[float, float] | None = None,
) -> Objects:
    boxes = np.array([row[0] for row in rows], float).reshape(-1, coordinates)
    return Objects(boxes, [row[1] for row in rows], [row[2] for row in rows], size)


def stated_size(width: object, height: object, where: object) -> tuple[float, float] | None:
    """Labelling tools write 0 or nothing where they do not know the size."""
    x, y = numbers([width or 0, height or 0], 2, f'the image size in {where}')
    return (x, y) if x and y else None


def parse_voc(file: File) -> Objects:
    root, rows = _annotation(file), []
    for number, item in enumerate(root.iterfind('.//{*}object'), 1):
        where = f'{file}, object {number},'
        if (box := item.find('{*}bndbox')) is None:
            raise UserError(f'{where} has no <bndbox>: this kind reads horizontal boxes')
        corners = [_text(box, tag) for tag in ('xmin', 'ymin', 'xmax', 'ymax')]
        difficult = flag(_text(item, 'difficult'), where)
        rows.append((numbers(corners, 4, where), _name(item, 'name', where), difficult))
    return make_objects(rows, 4, _size(root, file))


def parse_fair1m(file: File) -> Objects:
    root, rows = _annotation(file), []
    for number, item in enumerate(root.iterfind('.//{*}object'), 1):
        where = f'{file}, object {number},'
        points = [(p.text or '').split(',') for p in item.iterfind('{*}points/{*}point')]
        values = [value for point in points for value in point]
        corners = numbers(values, 8 if len(values) == 8 else 10, where)[:8]
        rows.append((corners, _name(item, 'possibleresult/{*}name', where), False))
    return make_objects(rows, 8, _size(root, file))


def parse_dota(file: File) -> Objects:
    """Lines of `x1 y1 ... x4 y4 class [difficulty]`. A class name may hold spaces."""
    rows = []
    for number, line in enumerate(file.read_text().splitlines(), 1):
        fields = line.split()
        if not fields or fields[0].casefold().startswith(('imagesource', 'gsd', '#')):
            continue
        where = f'{file}, line {number},'
        if len(fields) < 9:
            raise UserError(f'{where} is {line!r:.200}: write `x1 y1 ... x4 y4 class difficulty`')
        difficult = len(fields) > 9 and _is_number(fields[-1]) and flag(fields.pop(), where)
        name = ' '.join(fields[8:])
        if _is_number(fields[8]) and not name.isdigit():
            raise UserError(f'{where} has {name!r} as its class: write the class after 8 numbers')
        rows.append((numbers(fields[:8], 8, where), name, difficult))
    return make_objects(rows, 8)


def _is_number(text: str) -> bool:
    return not any(map(str.isalpha, text))


def _annotation(file: File) -> Element:
    try:
        root = ElementTree.fromstring(file.read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UserError(f'{file} is not valid XML ({error}): repair it') from error
    if (tag := root.tag.rpartition('}')[2]) != 'annotation':
        raise UserError(f'{file} holds <{tag}> where a label file has <annotation>')
    return root


def _text(element: Element, path: str) -> str:
    return element.findtext('{*}' + path, '').strip()


def _name(item: Element, path: str, where: str) -> str:
    if not (name := ' '.join(_text(item, path).split())):
        raise UserError(f'{where} has no <name>: give it its class')
    return name


def _size(root: Element, file: File) -> tuple[float, float] | None:
    return stated_size(_text(root, 'size/{*}width'), _text(root, 'size/{*}height'), file)
