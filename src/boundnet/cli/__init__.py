"""The command line: parse arguments, call the library, print.

No module that `app` imports may import anything heavy at its top, so that `--help` stays quick.
"""

from boundnet.cli.app import main

__all__ = ["main"]
