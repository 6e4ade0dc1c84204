"""ONNX rules of quantization. Eight bits become `QuantizeLinear` and `DequantizeLinear`, and the rest arithmetic."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.nn import quantization
from paddlewheel.ops.nn.quantization import largest
from paddlewheel.schema import registry

_LEAST_SCALE = 1e-30


def _along(scale: Wire, x: Edge, axis: int) -> Wire:
    return scale.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim)) if x.ndim else scale.reshape()


def _integers(g: Graph, x: Wire, scale: Wire, bits: int, round_type: int) -> Wire:
    top = largest(bits)
    scaled = x * (top / scale.at_least(_LEAST_SCALE))
    if round_type == 0:
        return g.Clip(g.Round(scaled), -top - 1, top)
    return g.Clip(g.Floor(abs(scaled) + 0.5) * g.Sign(scaled), -top, top)


def _is_int8(values: Any) -> bool:
    return values is not None and np.array_equal(values, np.clip(np.rint(values), -128, 127))


def _linear(g: Graph, op_type: str, x: Wire, scale: Any, zero_point: Any, axis: int) -> Wire:
    """`scale` and `zero_point` are arrays."""
    steps = np.maximum(scale, _LEAST_SCALE).reshape([] if scale.size == 1 else [-1]) / largest(8)
    zeros = g.constant(np.broadcast_to(np.squeeze(zero_point), steps.shape), dtypes.int8)
    return g.node(op_type, x, g.constant(steps, dtypes.float32), zeros, **({"axis": axis} if steps.ndim else {}))


def _has_nodes(scale: Wire, bits: int, zero_point: Any = 0) -> bool:
    return bits == 8 and scale.dtype is dtypes.float32 and scale.content is not None and _is_int8(zero_point)


@quantization.quantize_linear.onnx
def _(
    g: Graph, x: Edge, scale: Edge, zero_point: Edge, *, quant_axis: int, bit_length: int, round_type: int,
    only_observer: bool,
) -> Any:  # fmt: skip
    if only_observer:
        return x
    if round_type == 0 and x.dtype is scale.dtype and _has_nodes(scale, bit_length, zero_point.content):
        return _linear(g, "QuantizeLinear", x, scale.content, zero_point.content, quant_axis).to(x.dtype)
    step, zero = (_along(each.to(x.dtype), x, quant_axis) for each in (scale, zero_point))
    return _integers(g, x + zero * (step / largest(bit_length)), step, bit_length, round_type)


def _as_int8(g: Graph, x: Edge) -> Wire | None:
    """Paddle keeps the integers in floats."""
    if _is_int8(x.content):
        return g.constant(x.content, dtypes.int8)
    source = Wire(node.inputs[0], dtypes.int8) if (node := g.maker(x.name)) and node.op_type == "Cast" else None
    return source if source and g.made_by(source) == "QuantizeLinear" else x if x.dtype is dtypes.int8 else None


@quantization.dequantize_linear.onnx
def _(
    g: Graph, x: Edge, scale: Edge, zero_point: Edge, *, quant_axis: int, bit_length: int, only_observer: bool
) -> Any:
    if only_observer:
        return x
    if _has_nodes(scale, bit_length, zero_point.content) and (integers := _as_int8(g, x)):
        return _linear(g, "DequantizeLinear", integers, scale.content, zero_point.content, quant_axis)
    step, zero = (_along(each.to(scale.dtype), x, quant_axis) for each in (scale, zero_point))
    return (x.to(scale.dtype) - zero) * (step / largest(bit_length))


def _quantized(g: Graph, x: Edge, scale: Wire, axis: int, bits: int, round_type: int) -> Wire:
    if x.dtype is not scale.dtype or not _has_nodes(scale, bits) or (x.content is None and scale.content.size > 1):
        return _integers(g, x, _along(scale, x, axis), bits, round_type)
    if x.content is None:
        bounded = g.Clip(x, -scale.content.item(), scale.content.item()) if round_type else x
        return _linear(g, "QuantizeLinear", bounded, scale.content, 0, axis).to(x.dtype)
    weight, peaks = (torch.tensor(each.content) for each in (x, scale))
    found = quantization.quantize_linear.kernel(weight, peaks, peaks * 0, quant_axis=axis, round_type=round_type)
    return g.constant(found.numpy(), x.dtype)


def _dequantized(g: Graph, x: Edge, scale: Wire, axis: int, top: float) -> Wire:
    if top == largest(8) and _has_nodes(scale, 8) and (integers := _as_int8(g, x)):
        return _linear(g, "DequantizeLinear", integers, scale.content, 0, axis)
    return x.to(scale.dtype) * (_along(scale, x, axis).at_least(_LEAST_SCALE) / top)


def _simulated(g: Graph, x: Edge, scale: Wire, axis: int, bits: int, round_type: int) -> Wire:
    integers = _quantized(g, x, scale, axis, bits, round_type)
    return _dequantized(g, Edge(integers, x.spec, integers.content), scale, axis, largest(bits))


def _peak(g: Graph, x: Edge, axis: int | None = None) -> Wire:
    others = tuple(each for each in range(x.ndim) if axis is None or each != axis % x.ndim)
    if x.content is not None:
        return g.constant(np.abs(x.content).max(others).reshape(-1), x.dtype)
    return (abs(x).max(others) if others else abs(x)).reshape(-1)


def _require_evaluation(is_test: bool) -> None:
    if not is_test:
        raise Unimplemented("It updates its scale, and an ONNX model has no state.")


def _by_peak(finish: Any, g: Graph, x: Edge, *, bit_length: int, round_type: int, quant_axis: int | None = None) -> Any:
    scale = _peak(g, x, quant_axis)
    return finish(g, x, scale, quant_axis or 0, bit_length, round_type), scale


def _by_stored(
    finish: Any, g: Graph, x: Edge, scale: Edge, *state: Any, bit_length: int, is_test: bool, round_type: int
) -> Any:
    _require_evaluation(is_test)
    return finish(g, x, scale, 0, bit_length, round_type)


for verb, finish in (("quantize", _quantized), ("quantize_dequantize", _simulated)):
    for kind in ("", "channel_wise_"):
        registry.lookup(f"fake_{kind}{verb}_abs_max")[0].onnx(functools.partial(_by_peak, finish))
    averaged = registry.lookup(f"fake_{verb}_moving_average_abs_max")[0]
    averaged.onnx(functools.partial(_by_stored, finish), ignores="moving_rate")
quantization.fake_quantize_range_abs_max.onnx(functools.partial(_by_stored, _quantized), ignores="window_size")


@quantization.moving_average_abs_max_scale.onnx(ignores="moving_rate")
def _(g: Graph, x: Edge, state: Edge | None, accum: Edge | None, *, is_test: bool) -> Any:
    if state is None or accum is None:
        return x, _peak(g, x)
    _require_evaluation(is_test)
    return x, accum / state.at_least(1)


for op in (quantization.fake_dequantize_max_abs, quantization.dequantize_abs_max):
    op.onnx(lambda g, x, scale, *, max_range: _dequantized(g, x, scale, 0, max_range))


@quantization.fake_channel_wise_dequantize_max_abs.onnx
def _(
    g: Graph, x: Edge, scales: list[Edge], *, quant_bits: tuple[int, ...], quant_axis: int, x_num_col_dims: int
) -> Any:
    axis = quant_axis if len(scales) == 1 else x_num_col_dims
    for scale, bits in zip(scales, quant_bits, strict=False):
        x = Edge(_dequantized(g, x, scale, axis, largest(bits)), x.spec.typed(scale.dtype))
    return x


@quantization.dequantize_log.onnx
def _(g: Graph, x: Edge, table: Edge) -> Any:
    codes = x.to(dtypes.int64)
    size = table.reshape(-1).take(codes % 128)
    return g.Where(codes < 0, -size, size)
