"""Turning a saved model into one that computes in half precision."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paddle.inference.enums import PlaceType, PrecisionType
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.formats import atomic, editing, graphs
from paddlewheel.formats.model import Model, read_model_files, write_model
from paddlewheel.formats.source import as_path

_HALVES = {PrecisionType.Half: dtypes.float16, PrecisionType.Bfloat16: dtypes.bfloat16}


def _types(given: Iterable[str], argument: str) -> set[str]:
    if isinstance(given, str):
        raise WrongType(f"`{argument}` must be a set of operator types, but got the string {given!r}.")
    return set(given)


def _write(model: Model, graph: Path, parameters: Path) -> None:
    format_ = "json" if graph.suffix == ".json" else "pdmodel"
    if graph.suffix in graphs.SUFFIXES and parameters == graph.with_suffix(".pdiparams"):
        write_model(model, graph.with_suffix(""), [format_])
        return
    folder = Path(os.path.commonpath([graph.parent, parameters.parent]))
    with tempfile.TemporaryDirectory() as trial, atomic.saving(folder) as transaction:
        write_model(model, Path(trial, "model"), [format_])
        for target, suffix in ((graph, format_), (parameters, "pdiparams")):
            if (written := Path(trial, f"model.{suffix}")).exists():
                transaction.write(str(target.relative_to(folder)), written.read_bytes())


def convert_to_mixed_precision(
    model_file: str,
    params_file: str,
    mixed_model_file: str,
    mixed_params_file: str,
    mixed_precision: PrecisionType,
    backend: PlaceType,
    keep_io_types: bool = True,
    black_list: set[str] = set(),
    **kwargs: Any,
) -> None:
    """Write a model whose convolutions and matrix products run in half precision, on weights that are stored so.

    Operators of the types in `black_list` stay in float32, and those in `white_list=` join the others. Without
    `keep_io_types`, float32 inputs and outputs become half too. The model is the same for each `backend`.
    """
    if unknown := sorted(kwargs.keys() - {"white_list"}):
        raise InvalidArgument(f"convert_to_mixed_precision has no option {unknown[0]!r}; it has white_list.")
    if mixed_precision not in _HALVES:
        raise InvalidArgument(f"`mixed_precision` must be PrecisionType.Half or Bfloat16, but is {mixed_precision}.")
    if backend not in (PlaceType.GPU, PlaceType.XPU, PlaceType.CUSTOM):
        raise InvalidArgument(
            f"`backend` must be PlaceType.GPU, XPU or CUSTOM, but is {backend}.",
            hint="For a smaller model that any CPU runs, use paddlewheel convert --weights float16.",
        )
    white, black = _types(kwargs.get("white_list", ()), "white_list"), _types(black_list, "black_list")
    graph = Path(os.path.abspath(as_path(mixed_model_file, "mixed_model_file")))
    parameters = Path(os.path.abspath(as_path(mixed_params_file, "mixed_params_file")))
    model = read_model_files(model_file, params_file)
    _write(editing.computing_in(model, _HALVES[mixed_precision], white, black, keep_io_types), graph, parameters)
