"""`doctor`: check the environment and name the fixes."""

import argparse

from mmringmo.environment.checks import diagnose

STOCK_LIMITS = """
Limits of the stock tools, in any environment:
  mim train mmdet, mmrotate   name them onedl-mmdetection and onedl-mmrotate under onedl-mim
  _base_ = 'mmseg::...'       fails, as may 'mmringmo::...': give the config's path
  --amp                       leave it off: our configs choose bf16 themselves
  stock Rotated FCOS          its IoU loss has no CPU kernel: train our config, whose loss has
  others' checkpoints         stock scripts run code stored in them: use `python -m mmringmo test`
  "Could not import OneDL"    printed by mmrotate, and harmless"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> int:
    faulty = False
    for finding in diagnose():
        faulty |= finding.level == 'fault'
        print(f'{finding.level:8} {finding.subject:11} {finding.text}', flush=True)
        if finding.fix:
            print(f'{"":8} {"fix":11} {finding.fix}', flush=True)
    print('\nMend this, then run `doctor` again for the other checks.' if faulty else STOCK_LIMITS)
    return int(faulty)
