import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('config', metavar='CONFIG', help='a config file, or a stock one as mmdet::FOLDER/NAME.py')
    add('out', metavar='OUT_CONFIG', help='the .py file to write')
    add('--init', metavar='WEIGHTS', help="the encoder's start: a path, URL, hf://NAME or none")
    add(
        '--hf-branch',
        choices=['depthwise', 'separable', 'dense', 'none'],
        default='depthwise',
        help='none is Swin-T',
    )
    add('--overwrite', action='store_true', help='replace OUT_CONFIG if it exists')


def run(args: argparse.Namespace) -> None:
    from mmringmo.swap import swap

    print(swap(args.config, args.out, args.init, args.hf_branch, args.overwrite))
