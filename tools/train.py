"""The script behind `mim train mmringmo`: the same as `python -m mmringmo train`."""

import sys

from mmringmo.cli import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
