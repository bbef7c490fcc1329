import argparse
from pathlib import Path

from mmringmo.tasks import TASKS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--task', choices=TASKS, action='append', help='default: all six')
    parser.add_argument('--out', type=Path, default=Path('demo'), metavar='DIR')


def run(args: argparse.Namespace) -> None:
    from mmringmo.demo.run import run_demo

    run_demo(args.out, args.task or tuple(TASKS))
    print(f'Report: {args.out / "report.html"}')
