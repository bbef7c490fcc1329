import argparse

from mmringmo.cli.arguments import add_encoder_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('config', metavar='CONFIG', help='a config file, or a stock one as mmdet::FOLDER/NAME.py')
    add('out', metavar='OUT_CONFIG', help='the .py file to write')
    add_encoder_arguments(parser)
    parser.set_defaults(hf_branch='depthwise')
    add('--overwrite', action='store_true', help='replace OUT_CONFIG if it exists')


def run(args: argparse.Namespace) -> None:
    from mmringmo.swap import swap

    print(swap(args.config, args.out, args.init, args.hf_branch, args.overwrite))
