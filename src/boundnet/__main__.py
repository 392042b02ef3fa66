"""Run the command line as `python -m boundnet`."""

import sys

from boundnet.cli import main

if __name__ == "__main__":
    sys.exit(main())
