import argparse

from mmringmo.cli.arguments import add_run_arguments, options_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('config', metavar='CONFIG', help='a config file, or the name of a shipped one')
    add('checkpoint', metavar='CHECKPOINT')
    add_run_arguments(parser)
    add('--split', help="the split to run on (default: the one that the data's protocol scores)")


def run(args: argparse.Namespace) -> None:
    from mmringmo.engine.config import load_config
    from mmringmo.engine.run import test

    test(load_config(args.config, options_of(args), training=False), args.checkpoint)
