import sys

from mmringmo.cli import main

if __name__ == '__main__':
    sys.exit(main())
