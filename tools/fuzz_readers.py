"""Fuzz a file reader with atheris, starting from the golden files. Any error but our own refusals is a finding.

pip install atheris
python tools/fuzz_readers.py stream|pickle|safetensors|pdmodel|json CORPUS_FOLDER -max_total_time=300
"""

from __future__ import annotations

import contextlib
import io
import shutil
import sys
import warnings
from pathlib import Path

import atheris

import paddle  # noqa: F401 - Only what comes after this is instrumented.

with atheris.instrument_imports(include=["paddlewheel.formats"]):
    from paddle.framework.io import load
    from paddlewheel.core.errors import Unimplemented
    from paddlewheel.formats.source import BadFile

GOLDEN = Path(__file__).parents[1] / "tests" / "formats" / "golden"
SEEDS = {
    "stream": ["*.pdtensor"],
    "pickle": ["*.pd", "*.pdparams", "*.pdopt"],
    "safetensors": ["*.safetensors"],
    "pdmodel": ["*.pdmodel", "__model__"],
    "json": ["model.json"],
}


def read(data: bytes) -> None:
    with contextlib.suppress(BadFile, Unimplemented):
        load(io.BytesIO(data))


def main() -> None:
    kind, corpus = sys.argv.pop(1), Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(path for pattern in SEEDS[kind] for path in GOLDEN.rglob(pattern)):
        shutil.copyfile(path, corpus / f"golden_{number}")
    warnings.simplefilter("ignore")
    for path in corpus.glob("golden_*"):  # Imports happen here, where they do not count as slow inputs.
        read(path.read_bytes())
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
