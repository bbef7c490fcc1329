import argparse

from mmringmo.cli.arguments import add_recipe_arguments, add_run_arguments, options_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('config', metavar='CONFIG', help='a config file, or the name of a shipped one')
    add_run_arguments(parser)
    add_recipe_arguments(parser)
    add('--seed', type=int)
    add('--auto-scale-lr', action='store_true', help='scale the learning rate to the total batch')
    add('--resume', nargs='?', const=True, default=False, metavar='CHECKPOINT', help='continue')


def run(args: argparse.Namespace) -> None:
    from mmengine.dist import is_main_process

    from mmringmo.engine.config import load_config
    from mmringmo.engine.run import train

    checkpoint = train(load_config(args.config, options_of(args)))
    if is_main_process():
        print(f'Checkpoint: {checkpoint}')
