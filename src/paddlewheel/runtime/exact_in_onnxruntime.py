"""What a predictor may hand to ONNX Runtime.

`tests/inference/test_exact_in_onnxruntime.py` holds each op and attribute here to eager mode at several sizes, and
fails for one that it has no case for.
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
_CONVOLUTION = "strides paddings padding_algorithm dilations groups data_format"
_RESIZING = "size scale out_h out_w align_corners align_mode"

# For each op, the attributes that may be off their defaults.
EXACT: dict[str, str] = {
    "conv2d": _CONVOLUTION,
    "conv2d_transpose": "strides paddings groups output_padding",
    "batch_norm": "momentum epsilon data_layout is_test use_global_stats",
    "layer_norm": "epsilon begin_norm_axis",
    "pool2d": "pooling_type ksize strides paddings padding_algorithm global_pooling adaptive exclusive ceil_mode",
    "nearest_interp": _RESIZING,
    "bilinear_interp": _RESIZING,
    "dropout": "p is_test mode seed fix_seed",
    "matmul": "transpose_x transpose_y",
    "legacy_matmul": "transpose_x transpose_y alpha",
    "mul": "x_num_col_dims",
    **dict.fromkeys(["add", "subtract", "multiply"], "axis"),
    "scale": "scale bias bias_after_scale",
    "mean": "axis keepdim",
    "clip": "min max inclusive",
    **dict.fromkeys(["relu", "relu6", "hardswish", "sigmoid", "silu", "swish", "tanh"], ""),
    "gelu": "approximate",
    "hardsigmoid": "slope offset",
    "leaky_relu": "negative_slope",
    "prelu": "mode",
    "softmax": "axis",
    **dict.fromkeys(["assign", "shape"], ""),
    "assign_value": "values shape dtype",
    "full": "shape value dtype",
    "cast": "dtype source",
    "reshape": "shape",
    "flatten": "start_axis stop_axis",
    "squeeze": "axes",
    "unsqueeze": "axes",
    "transpose": "perm",
    "concat": "axis",
    "stack": "axis",
    "split": "num sections axis",
    "slice": "axes starts ends decrease_axis infer_flags",
}
# These may also make integers, which are sizes as a rule. All else is float32.
_ON_SIZES = {"shape", "assign", "assign_value", "full", "cast", "reshape", "concat", "stack", "slice"}


def _is_small(value: Any) -> bool:
    """NaN is not."""
    if isinstance(value, torch.Tensor):
        return not value.numel() or all(_is_small(float(each)) for each in torch.aminmax(value))
    return not isinstance(value, float) or abs(value) < LARGEST


def _is_negative(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool((value < 0).any())


def _is_exact(operation: Operation) -> bool:
    op, spelling, _, attrs = binding.bind(operation)
    changed = {name for name, each in op.attributes.items() if not binding.is_default(attrs[name], each)}
    results = (operation.block.var(name) for slot in spelling.out for name in operation.output(slot)[:1])
    types = (dtypes.float32, dtypes.int32, dtypes.int64) if op.name in _ON_SIZES else (dtypes.float32,)
    fits = op.name in EXACT and changed <= set(EXACT[op.name].split()) and next(results).dtype in types
    return fits and (op.name == "clip" or all(map(_is_small, attrs.values())))


def objection(model: Model) -> str | None:
    """Why ONNX Runtime may not serve the model, if there is a reason."""
    block = model.program.global_block()
    if any(block.var(name).lod_level for name in model.feed_names):
        return "an input has a LoD"
    if not changed_names(model.program).isdisjoint(model.parameters):
        return "it changes its own parameters"
    for operation in block.operations:
        if operation.type not in MARKERS and not _is_exact(operation):
            return f"ONNX Runtime is not known to give the same result for {operation.describe()}"
        if operation.type == "batch_norm" and _is_negative(model.parameters.get(operation.input("Variance")[0])):
            return "a variance is negative"
    return None if all(map(_is_small, model.parameters.values())) else "a parameter is very large, or not finite"
