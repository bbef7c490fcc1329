"""The script behind `mim test mmringmo`: the same as `python -m mmringmo test`."""

import sys

from mmringmo.cli import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
