"""The arguments that `train`, `test`, `reproduce` and `swap` share."""

import argparse
import os
from dataclasses import fields

from mmringmo.engine.options import PRECISIONS, Options
from mmringmo.errors import UserError


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'{text!r} is not a positive whole number')
    return int(text)


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--precision', choices=PRECISIONS, help='default: train in bf16 if native, test in fp32')
    add('--cfg-options', nargs='+', default=[], metavar='KEY=VALUE', help='set config entries')
    add('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    add('--local-rank', '--local_rank', type=int, default=0, help=argparse.SUPPRESS)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--data', metavar='DIR', help='a prepared folder: gives the paths, classes and bands')
    add('--work-dir', metavar='DIR', help='for logs and results (default: work_dirs/CONFIG)')
    add_config_arguments(parser)


def add_encoder_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--init', metavar='WEIGHTS', help="the encoder's start: a path, URL, hf://NAME or none")
    add('--hf-branch', choices=['depthwise', 'separable', 'dense', 'none'], help='none is Swin-T')


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    add_encoder_arguments(parser)
    add = parser.add_argument
    add('--batch-size', type=positive, metavar='N', help='training samples per step and process')
    length = parser.add_mutually_exclusive_group()
    length.add_argument('--epochs', type=positive, metavar='N', help='fit the schedule to N epochs')
    length.add_argument('--iters', type=positive, metavar='N', help='fit the schedule to N steps')


def options_of(args: argparse.Namespace) -> Options:
    # Imported here, as mim asks for --help before every run.
    from mmengine import DictAction

    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    for entry in args.cfg_options:
        if '=' not in entry:
            raise UserError(f'--cfg-options takes KEY=VALUE, not {entry!r}')
    parsed = argparse.Namespace()
    DictAction([], 'cfg_options')(None, parsed, args.cfg_options)
    given = {**vars(args), **vars(parsed)}
    return Options(**{f.name: given[f.name] for f in fields(Options) if f.name in given})
