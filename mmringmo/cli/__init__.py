"""`python -m mmringmo COMMAND`. Each command is a module with `add_arguments` and `run`."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from mmringmo import __version__
from mmringmo.errors import UserError, missing_stack

COMMANDS = {
    'setup': 'install the tested OpenMMLab stack, with compiled mmcv',
    'doctor': 'check this environment and name the fix for each fault',
    'demo': 'run the whole workflow on generated scenes and write a report',
    'prepare': 'turn a download or your own data into training data',
    'train': 'train a config',
    'test': 'score a checkpoint',
    'swap': 'put this encoder into any mm config',
    'predict': 'turn images or whole scenes into maps, boxes or classes',
    'export': 'write a model as a folder that runs without torch',
    'reproduce': "train and score a benchmark, and print our row beside the paper's",
    'benchmark': 'time the encoder, training steps and tools beside their peers',
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog='python -m mmringmo', description='RingMo-lite tools')
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(metavar='COMMAND', required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            module = import_module(f'{__name__}.{name}')
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may not fit the terminal's encoding
        sys.stdout.reconfigure(errors='backslashreplace')
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        return 130
    except ImportError as error:
        if not (message := missing_stack(error)):
            raise
        return _fail(message)
    except (UserError, OSError) as error:
        return _fail(error)


def _fail(error: Exception) -> int:
    # An error from a data loader's worker carries that worker's traceback ahead of its message.
    message = str(error).rsplit(f'{UserError.__qualname__}: ', 1)[-1].strip()
    print(f'error: {message}', file=sys.stderr)
    return 1
