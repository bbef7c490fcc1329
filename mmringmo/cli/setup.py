"""`setup`: install the tested stack."""

import argparse

from mmringmo.environment.install import install_stack
from mmringmo.environment.packages import TRANSFORMERS_FIX, release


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
    state = 'is now' if changed else 'was already'
    print(f"The stack {state} installed, and mmcv's operators run.")
    if release('transformers') >= (5,):
        print(f'warning: transformers 5 breaks the import of mmpretrain: {TRANSFORMERS_FIX}')
