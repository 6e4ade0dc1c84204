"""`paddlewheel run`. The choices travel in the environment, so they hold in child processes too."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

import paddlewheel
from paddlewheel.core.errors import InvalidArgument


def main(options: argparse.Namespace) -> int:
    target = options.script if options.as_module is None else ["-m", *options.as_module, *options.script]
    if target in ([], ["-m"]):
        raise InvalidArgument("`run` needs a script, or -m and a module.")
    environment = dict(os.environ)
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [paddlewheel.api_folder(), os.environ.get("PYTHONPATH")]))
    if options.release:
        environment["PADDLEWHEEL_AS"] = options.release
    if place := options.checkpoint:
        environment["PADDLEWHEEL_CHECKPOINT"] = place if "://" in place else os.path.abspath(place)
    command = [sys.executable, *target]
    if os.name == "posix":  # The script takes this process over, so that signals reach it.
        os.execve(sys.executable, command, environment)
    return subprocess.call(command, env=environment)
