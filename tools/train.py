"""`mstan train`, where OpenMMLab's tools and mim expect it."""

import sys

from mstan_plugin.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
