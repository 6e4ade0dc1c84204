"""`paddlewheel convert`. Nothing is written until the result has been checked."""

from __future__ import annotations

import argparse
import io
import tempfile
from pathlib import Path

from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats import atomic, safe_tensors
from paddlewheel.formats.model import Model, read_model, read_model_files, split_prefix, write_model
from paddlewheel.formats.source import Source
from paddlewheel.runtime import sampling
from paddlewheel.runtime.predictor import CompiledModel, Server

_MODEL_SUFFIXES = (".pdmodel", ".json", ".pdiparams", ".pdiparams.info")


def _compare(new: Server, model: Model, options: argparse.Namespace) -> str:
    if options.no_check:
        return "Not checked."
    difference = sampling.require_same_results(new, CompiledModel(model, places.CPUPlace(), ()), dict(options.shape))
    return f"On random inputs, its outputs differ from the original's by {difference:.1e} at most."


def _safetensors(model: Model) -> bytes:
    """Under the keys of the layer's `state_dict`, where the model has them."""
    keys = {name: model.info.get(name, {}).get("structured_name", name) for name in model.parameters}
    tensors = {keys[name]: value for name, value in model.parameters.items()}
    safe_tensors.write(buffer := io.BytesIO(), tensors)
    back = safe_tensors.read(Source.of(buffer.getvalue(), "the converted parameters"))
    if sampling.largest_difference([back[key] for key in keys.values()], list(model.parameters.values())):
        raise InvalidArgument(f"The parameters of {model.origin} do not read back as they were written.")
    return buffer.getvalue()


def _write_onnx(model: Model, target: Path, options: argparse.Namespace) -> str:
    from paddlewheel.formats import onnx_export  # ONNX is optional.
    from paddlewheel.runtime.onnx_server import OnnxModel

    if options.no_check:
        onnx_export.convert(model, options.opset).write(target)
        return "Not checked."
    verdict = _compare(server := OnnxModel(model, opset=options.opset), model, options)
    server.converted.write(target)
    return verdict


def main(options: argparse.Namespace) -> int:
    suffix = f".{options.to}"
    folder, name = split_prefix(options.output.removesuffix(suffix), "--output")
    target, is_paddles = folder / (name + suffix), suffix in _MODEL_SUFFIXES
    touched = [folder / (name + each) for each in (_MODEL_SUFFIXES if is_paddles else [suffix, f"{suffix}.data"])]
    if (existing := [str(path) for path in touched if path.exists()]) and not options.force:
        raise InvalidArgument(f"{', '.join(existing)} would be replaced.", hint="Choose another --output, or --force.")
    if options.opset is not None and options.to != "onnx":
        raise InvalidArgument(f"--opset goes with --to onnx, but the format is {options.to}.")
    model = read_model_files(options.model, options.params, check_ops=options.to != "safetensors")
    if is_paddles:
        with tempfile.TemporaryDirectory() as trial:
            write_model(model, Path(trial, "model"), [options.to])
            verdict = _compare(CompiledModel(read_model(trial), places.CPUPlace(), ()), model, options)
        write_model(model, folder / name, [options.to])
    elif options.to == "onnx":
        verdict = _write_onnx(model, target, options)
    else:
        content, verdict = _safetensors(model), f"Its {len(model.parameters)} tensors read back the same."
        with atomic.writing(target) as file:
            file.write(content)
    print(f"Wrote {target}. {verdict}")
    return 0
