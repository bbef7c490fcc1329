import argparse
from dataclasses import fields
from pathlib import Path

from mmringmo.cli.inputs import bands, names
from mmringmo.prepare import prepare
from mmringmo.prepare.kinds import KINDS
from mmringmo.prepare.options import MISSING_LABELS, Options
from mmringmo.prepare.summary import print_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('kind', choices=KINDS, metavar='KIND', help=', '.join(KINDS))
    add('src', type=Path, metavar='SRC', help='a folder or zip archive; it is only read')
    add('out', type=Path, metavar='OUT', help='a new folder, or one that an interrupted run left')
    add('--train-ratio', type=float, metavar='R', help='draw a split with this share for training')
    add('--val-ratio', type=float, metavar='R', help='the share to choose checkpoints on')
    add('--seed', type=int, help='of a drawn split (default: 0)')
    add('--tile', type=int, metavar='PX', help='the side of a tile; 0 keeps images whole')
    add('--overlap', type=int, metavar='PX', help='what neighbouring tiles share')
    add('--classes', type=names, metavar='A,B', help='the class names, in label order')
    add('--legend', type=Path, metavar='FILE', help="JSON: each class's mask value or colour")
    add('--bands', type=bands, metavar='3,2,1', help='bands to keep; Potsdam: irrg, rgb or rgbir')
    add('--labels', metavar='TYPE', help='Potsdam: eroded or full')
    add('--missing-labels', choices=MISSING_LABELS, help='for an image without a label file')
    add('--exclude', type=names, metavar='A,B', help='images to leave out, by name')
    add('--workers', type=int, metavar='N', help='default: the number of cores, up to 16')


def run(args: argparse.Namespace) -> None:
    options = {field.name: getattr(args, field.name) for field in fields(Options)}
    manifest = prepare(args.kind, args.src, args.out, workers=args.workers, **options)
    print_summary(args.out, manifest)
