"""Record which operators real Paddle has, and for which element types, as the table that exports are written by.

python tools/record_kernels.py /envs/paddle-{1.8.5,2.6.2,3.0.0,3.3.1}/bin/python
"""

from __future__ import annotations

import argparse
import json
import subprocess
from pathlib import Path

import paddlewheel.ops  # noqa: F401 (It registers the ops.)
from paddlewheel.cli import peer
from paddlewheel.schema import registry
from paddlewheel.transforms.exporting import targets

C_NAMES = {"bool": "bool", "uint8_t": "uint8", "int8_t": "int8", "int16_t": "int16", "int": "int32", "int64_t": "int64",
           "float": "float32", "double": "float64",
           "complex<float>": "complex64", "complex<double>": "complex128"}  # fmt: skip


def cell(type_: str, *releases: dict[str, list[str]]) -> str:
    """What all of these releases have."""
    if any(type_ not in each for each in releases):
        return targets.ABSENT
    shared = [label for name, label in C_NAMES.items() if all(name in each[type_] for each in releases)]
    return "".join(targets.LETTERS[label] for label in shared) or targets.NO_KERNEL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs=4, type=Path)
    commands = ([python, "-I", peer.__file__, "--kernels"] for python in parser.parse_args().pythons)
    fluid, modern, *pir = (json.loads(subprocess.check_output(each).splitlines()[-1]) for each in commands)
    types = sorted(type_ for type_ in registry.all_types() if not type_.startswith("pw_"))
    rows = [(type_, cell(type_, fluid), cell(type_, modern), cell(type_, *pir)) for type_ in types]
    targets.KERNELS.write_text("".join("\t".join(row) + "\n" for row in [("type", "1.8", "2.6", "3.x"), *rows]))


if __name__ == "__main__":
    main()
