"""Only the mstan command changes settings of the whole process."""

import platform
import subprocess
import sys

import pytest
from helpers import train_args

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is ever changed")

# Prints the MB that stay resident after 300 MB of small blocks are freed.
HOARDED = """
import psutil
before = psutil.Process().memory_info().rss
blocks = [b"x" * 100_000 for _ in range(3000)]
del blocks
print((psutil.Process().memory_info().rss - before) >> 20)
"""
HOST = """
import sys, warnings
from pathlib import Path
from mstan_plugin import GroundingInferencer
from mstan_plugin.cli.main import main

import mstan_plugin.registry
assert not [rule for rule in warnings.filters if "pkg_resources" in str(rule)]

features, *args = sys.argv[1:]
assert main(args) == 0
inferencer = GroundingInferencer(weights=next(Path("w").glob("best_*.pth")))
inferencer(inferencer.encode(features), "a man")
"""
PROGRAM = """
from mstan_plugin.cli import main
main.main = lambda argv: 0
main.program()
"""


def hoarded_mb(script, *args):
    result = subprocess.run([sys.executable, "-c", script + HOARDED, *map(str, args)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return int(result.stdout.split()[-1])


def test_a_host_program_keeps_its_allocator_and_its_warning_filters(data):
    assert hoarded_mb(HOST, data / "features/test0.npy", *train_args(data, "w", "train_cfg.max_epochs=1")) < 100


def test_commands_keep_freed_memory_but_the_server_does_not():
    assert hoarded_mb(PROGRAM, "serve") < 100 < 250 < hoarded_mb(PROGRAM, "train")
