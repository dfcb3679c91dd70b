"""`mstan test`, where OpenMMLab's tools and mim expect it."""

import sys

from mstan_plugin.cli.main import program

if __name__ == "__main__":
    sys.exit(program(["test", *sys.argv[1:]]))
