"""The archive that FAIR1M's evaluation server takes."""

import zipfile
from collections.abc import Iterable, Sequence
from datetime import date
from xml.etree.ElementTree import Element, SubElement, tostring

from mmringmo.evaluation.boxes import Detections
from mmringmo.files import StrPath, atomic

_RESEARCH = {
    'version': '1.0',
    'provider': 'mmringmo',
    'author': 'mmringmo',
    'pluginname': 'FAIR1M',
    'pluginclass': 'object detection',
}


def write_submission(
    path: StrPath, scenes: Iterable[tuple[str, Detections]], classes: Sequence[str]
) -> None:
    """A zip with `test/NAME.xml` for each (name, detections), also where nothing was found."""
    with atomic(path) as partial, zipfile.ZipFile(partial, 'w', zipfile.ZIP_DEFLATED) as archive:
        for name, found in scenes:
            text = tostring(_annotation(name, found, classes), 'utf-8', xml_declaration=True)
            archive.writestr(f'test/{name}.xml', text)


def _annotation(name: str, found: Detections, classes: Sequence[str]) -> Element:
    root = Element('annotation')
    _add(root, 'source', filename=f'{name}.tif', origin='GF2/GF3')
    _add(root, 'research', **_RESEARCH, time=date.today().isoformat())
    objects = _add(root, 'objects')
    for corners, score, label in zip(*(field.tolist() for field in found), strict=True):
        item = _add(objects, 'object', coordinate='pixel', type='rectangle', description='None')
        _add(item, 'possibleresult', name=classes[label], probability=f'{score:.6f}')
        points = _add(item, 'points')
        for x, y in [*corners, corners[0]]:
            SubElement(points, 'point').text = f'{x:.2f},{y:.2f}'
    return root


def _add(parent: Element, tag: str, **children: str) -> Element:
    element = SubElement(parent, tag)
    for child, text in children.items():
        SubElement(element, child).text = text
    return element
