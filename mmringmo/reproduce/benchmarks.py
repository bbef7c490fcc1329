"""The paper's eight benchmarks. Their configs and figures come from the model index."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Benchmark:
    input_size: int  # the side of the input that operations are counted on
    seeds: int = 1
    caveat: str = ''


BENCHMARKS = {
    'ucm': Benchmark(224, seeds=5),
    'aid': Benchmark(224, seeds=5),
    'resisc45': Benchmark(224, seeds=5),
    'dior': Benchmark(800),
    'fair1m': Benchmark(
        1024,
        caveat='The paper scores the test split, whose labels are private. Its per-class figures '
        'average 42.2, not the 44.1 that it prints.',
    ),
    'isaid': Benchmark(512),
    'potsdam': Benchmark(512),
    'levir-cd': Benchmark(256),
}
RECIPES = ('paper', 'default')


def index_entry(benchmark: str, recipe: str) -> dict[str, Any]:
    """The model index's entry for a benchmark's config."""
    from mmengine.fileio import load

    from mmringmo.environment import configs_dir

    models = load(configs_dir() / 'metafile.yml')['Models']
    entries = {(m['Metadata'].get('Training Data'), m['Metadata']['Recipe']): m for m in models}
    return entries[benchmark, recipe]
