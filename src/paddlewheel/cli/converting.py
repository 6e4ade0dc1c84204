"""`paddlewheel convert`. Nothing is written until the result has been checked."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from paddlewheel.cli import extracting
from paddlewheel.cli.terminal import printable
from paddlewheel.cli.verifying import Check
from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats import atomic, editing, variables
from paddlewheel.formats.model import Model, read_model, read_model_files, split_prefix, stage_folder, write_model
from paddlewheel.runtime.predictor import CompiledModel

_PADDLES = ("pdmodel", "json", "fluid")
_GRAPHS = (*_PADDLES, "onnx")
_FLUID_GRAPH = "__model__"
_FORMATS_OF_OPTIONS = {
    "opset": ("--opset", ["onnx"]), "like": ("--like", ["pdparams"]), "peer": ("--peer", _PADDLES),
    "set_shape": ("--set-shape", _GRAPHS), "expose": ("--expose", _GRAPHS), "weights": ("--weights", _GRAPHS),
    "inputs": ("--inputs", _GRAPHS), "tolerance": ("--tolerance", _GRAPHS),
}  # fmt: skip


def _require_consistent(options: argparse.Namespace) -> None:
    for key, (flag, formats) in _FORMATS_OF_OPTIONS.items():
        if getattr(options, key) not in (None, []) and options.to not in formats:
            raise InvalidArgument(f"{flag} goes with --to {' or '.join(formats)}, but the format is {options.to}.")
    if options.no_check and (asked := [key for key in ("inputs", "peer", "tolerance") if getattr(options, key)]):
        raise InvalidArgument(f"--{asked[0]} is for the check, which --no-check leaves out.")
    if len(dict(options.set_shape)) < len(options.set_shape):
        raise InvalidArgument("--set-shape names an input twice.")


def _require_free(options: argparse.Namespace, prefix: Path) -> None:
    suffixes = {"onnx": [".onnx", ".onnx.data"], "safetensors": [".safetensors"], "pdparams": [".pdparams"]}
    endings = suffixes.get(options.to, [".pdmodel", ".json", ".pdiparams", ".pdiparams.info"])
    touched = sorted(prefix.glob("*")) if options.to == "fluid" else [Path(f"{prefix}{each}") for each in endings]
    if (existing := [str(path) for path in touched if path.exists()]) and not options.force:
        raise InvalidArgument(
            f"{variables.listed(existing)} would be replaced.", hint="Choose another --output, or --force."
        )


def _write(model: Model, prefix: Path, to: str) -> Path:
    """Gives the graph's file."""
    if to == "fluid":
        with atomic.saving(prefix) as transaction:
            stage_folder(transaction, model, _FLUID_GRAPH, None)
        return prefix / _FLUID_GRAPH
    write_model(model, prefix, [to])
    return Path(f"{prefix}.{to}")


def _to_paddle(model: Model, prefix: Path, check: Check | None, options: argparse.Namespace) -> tuple[Path, Model]:
    with tempfile.TemporaryDirectory() as trial:
        written = read_model(graph := _write(model, Path(trial, "model"), options.to))
        if check:
            check.run(CompiledModel(written, places.CPUPlace(), ()))
            for python in options.peer:
                check.run_on_peer(python, graph)
    return _write(model, prefix, options.to), written


def _to_onnx(model: Model, target: Path, check: Check | None, opset: int | None) -> None:
    from paddlewheel.formats import onnx_export  # ONNX is optional.
    from paddlewheel.runtime.onnx_server import OnnxModel

    if check:
        check.run(server := OnnxModel(model, opset=opset))
    (server.converted if check else onnx_export.convert(model, opset)).write(target)


def _halved(model: Model, label: str) -> tuple[Model, str]:
    halved = editing.stored_in(model, dtypes.as_dtype(label))
    count = sum(value is not model.parameters[name] for name, value in halved.parameters.items())
    if not count:
        raise InvalidArgument(f"{model.origin} has no float32 filters, matrices or tables that {label} can hold.")
    return halved, f"{count} of its {len(model.parameters)} tensors are stored in {label}."


def _ends(model: Model) -> list[str]:
    block = model.program.global_block()
    named = [("Input", name) for name in model.feed_names] + [("Output", name) for name in model.fetch_names]
    return [f"{role:<7}{name}  {block.var(name).dtype.label} {list(block.var(name).shape)}" for role, name in named]


def _convert(original: Model, part: Model, prefix: Path, options: argparse.Namespace) -> tuple[Path, list[str]]:
    model, notes = editing.reshaped(part, dict(options.set_shape)) if options.set_shape else part, []
    if options.weights:
        model, note = _halved(model, options.weights)
        notes.append(note)
    check = None if options.no_check else Check(original, part, model, options)
    if options.to == "onnx":
        _to_onnx(model, target := Path(f"{prefix}.onnx"), check, options.opset)
    else:
        target, model = _to_paddle(model, prefix, check, options)
    return target, [*(check.verdicts if check else ["Not checked."]), *notes, *_ends(model)]


def main(options: argparse.Namespace) -> int:
    _require_consistent(options)
    folder, name = split_prefix(options.output.removesuffix(f".{options.to}"), "--output")
    _require_free(options, prefix := folder / name)
    original = part = read_model_files(options.model, options.params, check_ops=options.to in _GRAPHS)
    if options.starts or options.ends or options.expose:
        part = editing.cut(original, options.starts, options.ends, options.expose)
    if options.to in _GRAPHS:
        target, lines = _convert(original, part, prefix, options)
    else:
        content, lines = (
            extracting.pdparams(part, options.like) if options.to == "pdparams" else extracting.safetensors(part)
        )
        with atomic.writing(target := Path(f"{prefix}.{options.to}")) as file:
            file.write(content)
    print(*map(printable, [f"Wrote {target}.", *lines]), sep="\n")
    return 0
