import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmringmo.manifest import Manifest, index_path, read_index
from mmringmo.prepare import prepare
from mmringmo.rasters import read_image


@dataclass
class Prepared:
    root: Path
    manifest: Manifest

    def records(self, *splits, scenes=False):
        paths = [index_path(self.root, s, scenes=scenes) for s in splits or self.manifest.splits]
        return [record for path in paths for record in read_index(path)]

    def record(self, scene, *, scenes=False):
        [found] = [r for r in self.records(scenes=scenes) if r['scene'].endswith(scene)]
        return found

    def read(self, record, key='image'):
        path = self.root / record[key]
        return np.array(Image.open(path)) if key == 'mask' else read_image(path)

    def sizes(self):
        return {name: split.images for name, split in self.manifest.splits.items()}

    def findings(self, outcome, about):
        """How many such things were found in each file, by the file's name."""
        reasons = json.loads((self.root / 'findings.json').read_bytes())[outcome]
        found = [files for reason, files in reasons.items() if about in reason]
        return {Path(file).name: count for files in found for file, count in files.items()}


@pytest.fixture
def src(tmp_path):
    # Some converters take any path with "label" in it for a mask's.
    return tmp_path / 'labelled test data [1] #a!'


@pytest.fixture
def run(tmp_path, src):
    """`prepare` from `src`, each time into a new folder unless one is named."""

    def run(kind, source=src, out=None, **options):
        out = out or tmp_path / f'out{len(list(tmp_path.glob("out*")))}'
        return Prepared(out, prepare(kind, source, out, **{'workers': 2, **options}))

    return run
