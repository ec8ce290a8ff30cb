"""The `nova` command. In a wheel this is the one package; Nova's modules are importable only in its process."""

import os
import sys


def main() -> int:
    sys.path.insert(0, os.path.dirname(__file__))
    from terminal import cli

    return cli.main()
