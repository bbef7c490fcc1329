"""`benchmark`: speed beside the peers."""

import argparse
from dataclasses import fields
from pathlib import Path

from mmringmo.benchmark.settings import (
    MAX_ROUNDS,
    MIN_ROUNDS,
    MODES,
    PARTS,
    PEERS,
    PRECISIONS,
    Settings,
)
from mmringmo.tasks import TASKS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        '--out',
        type=Path,
        default=Path('work_dirs/benchmark'),
        metavar='DIR',
        help='each run gets a new folder here (default: %(default)s)',
    )
    add('--parts', nargs='+', choices=PARTS, help='default: all')
    add('--tasks', nargs='+', choices=TASKS, help='of the training part (default: all)')
    add(
        '--rounds',
        type=int,
        help=f'samples of each contender (default: {MIN_ROUNDS}, up to {MAX_ROUNDS} if short)',
    )

    add = parser.add_argument_group('the encoder part').add_argument
    add(
        '--shapes',
        nargs='+',
        metavar='SHAPE',
        help='BATCHxSIDE or BATCHxHEIGHTxWIDTH (default: 224 to 1024 px, and an odd size)',
    )
    add('--modes', nargs='+', choices=MODES, help='default: both')
    add(
        '--precisions',
        nargs='+',
        choices=PRECISIONS,
        help='default: bf16 where it is native, and fp32 on a CPU or an older GPU',
    )
    add('--peers', nargs='*', choices=PEERS, help='default: all')
    add(
        '--compile',
        dest='compiled',
        nargs='+',
        choices=('ours', *PEERS),
        help='also time these under torch.compile, which takes minutes for each case',
    )


def run(args: argparse.Namespace) -> int:
    """The exit status is 1 if any of our own rows could not be timed."""
    given = {field.name: getattr(args, field.name) for field in fields(Settings)}
    settings = Settings(**{name: value for name, value in given.items() if value is not None})

    from mmringmo.benchmark.run import benchmark

    results = benchmark(settings, args.out)
    return int(any(row.ours and row.problem for result in results for row in result.rows))
