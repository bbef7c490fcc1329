import argparse
import signal
from dataclasses import fields

from mmringmo.cli.inputs import add_input_arguments, add_model_arguments
from mmringmo.engine.options import PRECISIONS
from mmringmo.scenes.options import VECTOR_FORMATS, Options

MAX_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('model', metavar='MODEL', help='a checkpoint, or a folder from `export`')
    add('input', metavar='INPUT', help='an image or scene of any size, a folder or a zip archive')
    add('second', nargs='?', metavar='SECOND_DATE', help='the later date, for change detection')
    add('--out', required=True, metavar='DIR', help='for the results')
    add('--overwrite', action='store_true', help='replace results that are there')
    add('--polygons', action='store_true', help="also write a map's regions as polygons")
    add('--vector', choices=VECTOR_FORMATS, help='for boxes and polygons (default: geojson)')
    add('--threshold', type=float, help=f'the least score of a box (default: {Options.threshold})')
    add_input_arguments(parser)
    add('--tile', type=int, metavar='PX', help='default: as the model was trained')
    add('--overlap', type=int, metavar='PX', help='what neighbouring tiles share')
    add('--batch-size', type=int, metavar='N', help='tiles at a time')
    add('--device', choices=('cpu', 'cuda'), help='default: the GPU if there is one')
    add('--precision', choices=PRECISIONS, help='default: fp32, or bf16 on a GPU that has it')
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from mmringmo.scenes.predictor import Predictor

    given = {field.name: getattr(args, field.name) for field in fields(Options)}
    options = {name: value for name, value in given.items() if value is not None}
    Options(**options)  # a mistake shows before the model is loaded
    predictor = Predictor(args.model, args.device, args.precision, args.allow)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so as to tidy up
    try:
        results = predictor.predict(
            *filter(None, (args.input, args.second)), out=args.out, **options
        )
    finally:
        signal.signal(signal.SIGTERM, before)
    for result in results[:MAX_LISTED]:
        summary = f'{result.summary}: ' if result.summary else ''
        print(f'{result.source}: {summary}{", ".join(map(str, result.files))}')
    print(f'The results for {len(results)} input(s) are in {args.out}')
