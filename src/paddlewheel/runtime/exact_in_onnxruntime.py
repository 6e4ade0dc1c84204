"""What a predictor may hand to ONNX Runtime.

`test_exact_in_onnxruntime.py` holds each op whose ONNX rule is declared `exact` to eager mode at
several sizes, and fails for an op or an attribute that it has no case for.
"""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.formats.model import Model
from paddlewheel.ir import Operation, binding
from paddlewheel.ir.block import MARKERS
from paddlewheel.runtime.predictor import changed_names

LARGEST = 2.0**30  # ONNX Runtime multiplies constants into one another, whatever their size.


def _is_small(value: Any) -> bool:
    """NaN is not."""
    if isinstance(value, torch.Tensor):
        return not value.numel() or all(_is_small(float(each)) for each in torch.aminmax(value))
    return not isinstance(value, float) or abs(value) < LARGEST


def _is_negative(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool((value < 0).any())


def _objection(model: Model, operation: Operation) -> str | None:
    op, spelling, _, attrs = binding.bind(operation)
    unknown = f"ONNX Runtime is not known to give the same result for {operation.describe()}"
    if op.onnx_rule is None or (exact := op.onnx_rule.exact) is None:
        return unknown
    results = (operation.block.var(name) for slot in spelling.out for name in operation.output(slot)[:1])
    types = (dtypes.float32, dtypes.int32, dtypes.int64) if exact.integers else (dtypes.float32,)
    usual = all(binding.is_default(attrs[name], op.attributes[name]) for name in exact.unless.split())
    small = all(_is_small(value) for name, value in attrs.items() if name not in exact.unbounded.split())
    if not (usual and small and next(results).dtype in types):
        return unknown
    stored = {name: model.parameters.get(operation.input(spelling.slot(name))[0]) for name in exact.nonnegative.split()}
    return next((f"a {name} is negative" for name, value in stored.items() if _is_negative(value)), None)


def objection(model: Model) -> str | None:
    """Why ONNX Runtime may not serve the model, if there is a reason."""
    block = model.program.global_block()
    if any(block.var(name).lod_level for name in model.feed_names):
        return "an input has a LoD"
    if not changed_names(model.program).isdisjoint(model.parameters):
        return "it changes its own parameters"
    for operation in block.operations:
        if operation.type not in MARKERS and (reason := _objection(model, operation)):
            return reason
    return None if all(map(_is_small, model.parameters.values())) else "a parameter is very large, or not finite"
