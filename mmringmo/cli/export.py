import argparse

from mmringmo.cli.inputs import add_input_arguments, add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('model', metavar='MODEL', help='a checkpoint')
    add('out', metavar='OUT', help='a new folder')
    add(
        '--int8',
        nargs='+',
        default=[],
        metavar='IMAGES',
        help='quantise on these: a prepared folder, or images as `predict` takes them',
    )
    add('--overwrite', action='store_true', help='replace an earlier export')
    add_input_arguments(parser)
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from mmringmo.deploy.export import export

    checks = export(**{name: value for name, value in vars(args).items() if name != 'run'}).export
    print(f'At other sizes and batches, the float graph is within {checks["error"]:.1e} of PyTorch')
    if int8 := checks.get('int8'):
        found = 'neither model finds an object, so agreement is unknown'
        if int8['compared']:
            found = f'agreement with float is {int8["agreement"]}% of the {int8["unit"]}'
        print(f'INT8 is {int8["size_ratio"]:.0%} of the size. On {int8["tiles"]} tiles, {found}')
    print(f'Exported to {args.out}')
