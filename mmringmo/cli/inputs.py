"""The arguments that say how images and checkpoints are read."""

import argparse


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(',')]


def bands(text: str) -> list[int] | str:
    parts = names(text)
    return [int(part) for part in parts] if all(map(str.isdecimal, parts)) else text.casefold()


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--bands', type=bands, metavar='3,2,1', help="the input's bands, in the model's order")
    add('--scale', type=float, metavar='X', help='the model sees value * scale + offset')
    add('--offset', type=float, metavar='X')


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    text = 'further types that a checkpoint, which you trust, may build'
    parser.add_argument('--allow', nargs='+', default=[], metavar='TYPE', help=text)
