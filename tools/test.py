"""`mstan test`, where OpenMMLab's tools and mim expect it."""

import sys

from mstan_plugin.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
