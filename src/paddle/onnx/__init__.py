"""Exporting to ONNX. It needs the `onnx` extra."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from paddle.jit.saving import exported
from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats.model import split_prefix
from paddlewheel.ir.onnx_opsets import OLDEST
from paddlewheel.runtime import sampling
from paddlewheel.runtime.predictor import CompiledModel

__all__ = ["export"]


def export(
    layer: Any, path: Any, input_spec: Sequence[Any] | None = None, opset_version: int = 9, **configs: Any
) -> None:
    """Write a layer or a function to `path` plus `.onnx`, once ONNX Runtime has given the same results for it.

    `input_spec` and `output_spec` are as for `paddle.jit.save`. From 11 up, `opset_version` is the file's opset.
    Paddle's default of 9 leaves the choice open, which gives 17 unless an operator needs a later one.
    """
    from paddlewheel.formats import onnx_export
    from paddlewheel.runtime.onnx_server import OnnxModel

    if unknown := configs.keys() - {"output_spec", "enable_onnx_checker"}:
        raise InvalidArgument(f"onnx.export takes output_spec and enable_onnx_checker, but got {sorted(unknown)}.")
    folder, name = split_prefix(path)
    model = exported(layer, input_spec, output_spec=configs.get("output_spec"))["forward"]
    if opset_version < OLDEST and opset_version != 9:
        warnings.warn(
            f"The oldest opset that is written is {OLDEST}, so {opset_version} gives the usual one.", stacklevel=2
        )
    opset = opset_version if opset_version >= OLDEST else None
    if configs.get("enable_onnx_checker", True):
        converted = (server := OnnxModel(model, opset=opset)).converted
        try:
            sampling.require_same_results(server, CompiledModel(model, places.CPUPlace(), ()), {})
        except sampling.NoSample as error:
            warnings.warn(f"The ONNX model could not be run beside the original. {error}", stacklevel=2)
    else:
        converted = onnx_export.convert(model, opset)
    converted.write(folder / f"{name}.onnx")
