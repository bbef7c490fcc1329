"""The archive that FAIR1M's evaluation server takes."""

import zipfile
from collections.abc import Iterable, Sequence
from datetime import date
from xml.sax.saxutils import escape

from mmringmo.evaluation.boxes import Detections
from mmringmo.files import StrPath, atomic

# Templates, because ElementTree would take longer than merging the tiles.
_PAGE = (
    "<?xml version='1.0' encoding='utf-8'?>\n<annotation>"
    '<source><filename>{name}.tif</filename><origin>GF2/GF3</origin></source>'
    '<research><version>1.0</version><provider>mmringmo</provider><author>mmringmo</author>'
    '<pluginname>FAIR1M</pluginname><pluginclass>object detection</pluginclass>'
    '<time>{day}</time></research><objects>{objects}</objects></annotation>'
)
_OBJECT = (
    '<object><coordinate>pixel</coordinate><type>rectangle</type><description>None</description>'
    '<possibleresult><name>%s</name><probability>%.6f</probability></possibleresult>'
    f'<points>{"<point>%.2f,%.2f</point>" * 5}</points></object>'
)


def write_submission(
    path: StrPath, scenes: Iterable[tuple[str, Detections]], classes: Sequence[str]
) -> None:
    """A zip with `test/NAME.xml` for each (name, detections), also where nothing was found."""
    names = [escape(name) for name in classes]
    with (
        atomic(path) as partial,
        zipfile.ZipFile(partial, 'w', zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, found in scenes:
            rings = found.corners[:, [0, 1, 2, 3, 0]].reshape(-1, 10).tolist()
            rows = zip(found.labels.tolist(), found.scores.tolist(), rings, strict=True)
            objects = ''.join(_OBJECT % (names[k], score, *ring) for k, score, ring in rows)
            page = _PAGE.format(name=escape(name), day=date.today(), objects=objects)
            archive.writestr(f'test/{name}.xml', page)
