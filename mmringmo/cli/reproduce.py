import argparse

from mmringmo.cli.arguments import add_config_arguments, add_recipe_arguments, options_of, positive
from mmringmo.reproduce.benchmarks import BENCHMARKS, RECIPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('benchmark', metavar='BENCHMARK', choices=BENCHMARKS, help=', '.join(BENCHMARKS))
    add('--data', metavar='DIR', required=True, help='the folder that `prepare BENCHMARK` wrote')
    add('--out', metavar='DIR', help='default: work_dirs/reproduce-BENCHMARK')
    add('--recipe', choices=RECIPES, default='paper', help="default: the paper's")
    add('--seeds', type=positive, metavar='N', help='default: as many as the paper uses')
    add_recipe_arguments(parser)
    add_config_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from mmengine.dist import is_main_process

    from mmringmo.reproduce.run import reproduce

    out = args.out or f'work_dirs/reproduce-{args.benchmark}'
    comparison = reproduce(args.benchmark, out, options_of(args), args.recipe, args.seeds)
    if is_main_process():
        print(f'\n{comparison}\n\nSaved as {out}/table.md and results.json')
