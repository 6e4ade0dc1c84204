"""Rewrite the stubs through which editors see lazy names, second paths of modules, and the methods of a tensor."""

import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import paddle

SOURCE = Path(__file__).resolve().parent.parent / "src"
HEADER = "# Written by tools/editor_stubs.py.\n"
# Each of these imports its stub under `TYPE_CHECKING`.
LAZY = "paddle paddle.base paddle.distributed paddle.fluid paddle.fluid.dygraph paddle.fluid.io paddle.incubate paddle.nn paddle.static paddle.utils"  # noqa: E501
SECOND_PATHS = "backward compiler core data_feeder executor framework layer_helper param_attr unique_name"


def lazy_names(namespace):
    homes = inspect.getclosurevars(importlib.import_module(namespace).__getattr__.own).nonlocals["homes"]
    lines = [f"from {home} import {name} as {name}" for name, home in homes.items() if not name.startswith("_")]
    if namespace != "paddle.fluid":
        return lines
    shared = lazy_names("paddle.base")  # `fluid` has all of them.
    return ["from paddle._editor.base import *", *(line for line in lines if line not in shared)]


def fleet_methods():
    names = (name for name in dir(paddle.distributed.fleet.Fleet()) if not name.startswith("_"))
    return [
        "from paddle.distributed.fleet.fleet import Fleet as _Fleet",
        "_fleet: _Fleet",
        *(f"{name} = _fleet.{name}" for name in names),
    ]


def tensor_methods():
    names = [name for name in dir(paddle.Tensor) if not name.startswith("_")]
    return ["from typing import Any", "class Methods:", *(f"    {name}: Any" for name in names)]


def stubs():
    for namespace in LAZY.split():
        yield f"paddle/_editor/{namespace.removeprefix('paddle.').replace('.', '_')}", lazy_names(namespace)
    for name in SECOND_PATHS.split():
        yield f"paddle/fluid/{name}", [f"from {getattr(paddle.fluid, name).__name__} import *"]
    yield "paddle/_editor/__init__", []
    yield "paddle/_editor/fleet", fleet_methods()
    yield "paddlewheel/values/methods", tensor_methods()


if __name__ == "__main__":
    files = {SOURCE / f"{path}.pyi": lines for path, lines in stubs()}
    for file, lines in files.items():
        file.write_text(HEADER + "\n".join(lines) + "\n", encoding="utf-8")
    for command in (["check", "--fix"], ["format"]):
        subprocess.run([sys.executable, "-m", "ruff", *command, "--quiet", *files], check=True)
