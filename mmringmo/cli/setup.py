"""`setup`: install the tested stack."""

import argparse

from mmringmo.environment.install import install_stack


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--replace',
        action='store_true',
        help='replace other releases of torch and the mm libraries, instead of stopping',
    )
    parser.add_argument(
        '--keep-torch',
        action='store_true',
        help='keep the installed torch and torchvision, whatever their version',
    )


def run(args: argparse.Namespace) -> None:
    changed = install_stack(replace=args.replace, keep_torch=args.keep_torch)
    print(
        f"The stack {'is now' if changed else 'was already'} installed, and mmcv's operators run."
    )
