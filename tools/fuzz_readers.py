"""Fuzz a file reader with atheris, starting from whole files. Any error but our own refusals is a finding.

pip install atheris
python tools/fuzz_readers.py READER CORPUS_FOLDER -max_total_time=300

READER is stream, pickle, large-pickle, safetensors, pdmodel, json, parameters, stamps, metadata or journal.
"""

from __future__ import annotations

import collections
import contextlib
import datetime
import io
import pickle
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["paddlewheel.formats"]):
    import paddle
    from paddle.framework.io import load
    from paddlewheel.core.errors import InvalidArgument, NotFound, PreconditionNotMet, Unimplemented
    from paddlewheel.formats import model, sharded, stamps, unpickling
    from paddlewheel.formats.source import BadFile

FILES = Path(__file__).parents[1] / "tests" / "formats"
PATTERNS = {
    "stream": ["*.pdtensor", "variables/*"],
    "pickle": ["*.pd", "*.pdparams", "*.pdopt"],
    "large-pickle": [],
    "safetensors": ["*.safetensors"],
    "pdmodel": ["*.pdmodel", "__model__"],
    "json": ["model.json"],
}
# Files that are read with their neighbours: the folder, the file that is fuzzed, and the reader of the folder.
IN_FOLDERS: dict[str, tuple[str, str, Callable[[Path], object]]] = {
    "parameters": ("stored/0.2", "net.pdiparams", lambda folder: model.read_model(folder / "net")),
    "stamps": ("stored/0.2", "train.pdopt", lambda folder: stamps.require_one_save(folder.glob("train.pd[op]*"))),
    "metadata": ("golden/3.3.1/distributed_checkpoint", "**/*.metadata", lambda folder: sharded.read(folder, _Every())),
    "journal": ("stored/0.2/killed", "**/journal.json", lambda folder: model.read_model(folder / "net")),
}


class _Every(frozenset[str]):
    def __contains__(self, key: object) -> bool:
        return True


def made_pickles(kind: str) -> Iterator[bytes]:
    """What the golden files lack. Protocol 3 has no frames, as the elements of a large array have none."""
    grid = np.arange(12, dtype="float32").reshape(3, 4)
    arrays = [grid, grid.T, grid.astype(">i2"), grid > 5, grid.astype("U2")]
    others = [datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), Path("a"), collections.deque([range(3)], 2)]
    for value in ({"w": grid}, [grid, grid], arrays, *[others] * (kind == "pickle")):
        yield pickle.dumps(value, protocol=3)
        paddle.save(value, buffer := io.BytesIO())
        yield buffer.getvalue()


def read_alone(data: bytes) -> None:
    with contextlib.suppress(BadFile, Unimplemented):
        load(io.BytesIO(data))


def among_neighbours(kind: str, scratch: Path) -> tuple[Callable[[bytes], None], list[bytes]]:
    name, pattern, reader = IN_FOLDERS[kind]
    whole = next((FILES / name).glob(pattern))
    origin = FILES / name if kind == "journal" else whole.parent
    folder = scratch / "copy"

    def read(data: bytes) -> None:
        if kind == "journal" or not folder.exists():  # Reading a journal uses it up.
            shutil.copytree(origin, folder, dirs_exist_ok=True)
        (folder / whole.relative_to(origin)).write_bytes(data)
        with contextlib.suppress(InvalidArgument, NotFound, PreconditionNotMet, Unimplemented):
            reader(folder)

    return read, [whole.read_bytes()]


def main() -> None:
    kind, corpus = sys.argv.pop(1), Path(sys.argv[1])
    warnings.simplefilter("ignore")
    if kind == "large-pickle":
        unpickling._LARGE = 8  # Inputs of a megabyte would leave time for few.
    with tempfile.TemporaryDirectory() as scratch:
        if kind in IN_FOLDERS:
            read, seeds = among_neighbours(kind, Path(scratch))
        else:
            read, seeds = read_alone, [path.read_bytes() for each in PATTERNS[kind] for path in FILES.rglob(each)]
            seeds += made_pickles(kind) if "pickle" in kind else []
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (corpus / f"whole_{number}").write_bytes(seed)
            read(seed)  # Imports happen here, where they do not count as slow inputs.
        atheris.Setup(sys.argv, read)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
