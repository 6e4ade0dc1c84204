"""PIR operations that no single legacy operation matches, read as several.

Each takes the builder, the operands and the attributes, and gives its first result, or a list of all.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.pir.builder import Builder
from paddlewheel.ir import Variable
from paddlewheel.schema import registry
from paddlewheel.schema.spelling import VarRef


def _linear(b: Builder, x: Variable, weight: Variable, bias: Variable, *, transpose_weight: bool = False) -> Variable:
    return b.call("elementwise_add", b.call("matmul_v2", x, weight, trans_y=transpose_weight), bias)


def _masked_fill(b: Builder, x: Variable, mask: Variable, value: Variable) -> Variable:
    # The legacy `where` does not broadcast, so everything is first brought to the common shape.
    blank = b.call(
        "elementwise_add", *(b.call("fill_any_like", each, value=0, dtype=x.dtype.value) for each in (x, mask))
    )
    shape = VarRef(b.call("shape", blank).name)
    mask, value, x = (b.call("expand_v2", each, shape=shape) for each in (mask, b.cast(value, x.dtype), x))
    return b.call("where", b.cast(mask, dtypes.bool_), value, x)


def _mean(b: Builder, x: Variable, axes: list[int], keep: bool) -> Variable:
    return b.call("reduce_mean", x, dim=axes, keep_dim=keep, reduce_all=not axes)


def _var(
    b: Builder, x: Variable, *, axis: list[int], keepdim: bool, unbiased: bool = True, correction: float = 1
) -> Variable:
    squares = b.call("square", b.call("elementwise_sub", x, _mean(b, x, axis, True)))
    biased = _mean(b, squares, axis, keepdim)
    count = b.call("elementwise_div", *(b.cast(b.call("size", each), dtypes.float64) for each in (x, biased)))
    freedom = b.call("relu", b.call("scale", count, bias=-(float(unbiased) if correction == 1 else correction)))
    return b.call("elementwise_mul", biased, b.cast(b.call("elementwise_div", count, freedom), x.dtype))


def _rms_norm(b: Builder, x: Variable, scale: Variable | None, *, normalized_shape: list[int], epsilon: float) -> Any:
    mean = _mean(b, b.call("square", x), list(range(-max(len(normalized_shape), 1), 0)), True)
    normalized = b.call("elementwise_mul", x, b.call("rsqrt", b.call("scale", mean, bias=epsilon)))
    return normalized if scale is None else b.call("elementwise_mul", normalized, scale)


def _swiglu(b: Builder, x: Variable, y: Variable | None) -> Variable:
    if y is None:
        halves = [b.variable("split", x.spec.shaped((*x.spec.shape[:-1], x.spec.shape[-1] // 2))) for _ in range(2)]
        b.spell("split", {"X": x}, {"Out": halves}, {"num": 2, "axis": -1})
        x, y = halves
    return b.call("elementwise_mul", b.call("silu", x), y)


def _shape_broadcast(b: Builder, x: Variable, y: Variable) -> Variable:
    """The shape that two shapes broadcast to."""
    rank = max(x.spec.numel, y.spec.numel)
    if min(x.spec.numel, y.spec.numel) < 0:
        raise Unimplemented("pd_op.shape_broadcast is supported only for shapes of known rank.")
    x, y = (b.call("concat", [b.full(1, each.dtype, [rank - each.spec.numel]), each], axis=0) for each in (x, y))
    return b.call("where", b.call("equal", x, b.full(1, x.dtype)), b.cast(y, x.dtype), x)


def _baddbmm(b: Builder, base: Variable, x: Variable, y: Variable, *, beta: float, alpha: float) -> Variable:
    product = b.call("scale", b.call("matmul_v2", x, y), scale=alpha)
    return b.call("elementwise_add", b.call("scale", base, scale=beta), product)


def _range(b: Builder, start: Variable, end: Variable, step: Variable, *, dtype: Any) -> Variable:
    """With `end`, if a step lands on it."""
    start, end, step = (b.cast(each, dtypes.float64) for each in (start, end, step))
    steps = b.call("floor", b.call("elementwise_div", b.call("elementwise_sub", end, start), step))
    stop = b.call("elementwise_add", start, b.call("elementwise_mul", b.call("scale", steps, bias=0.5), step))
    return b.cast(b.call("range", start, stop, step), dtypes.as_dtype(dtype))


def _lp_pool2d(b: Builder, x: Variable, *, kernel_size: list[int], norm_type: float, **window: Any) -> Variable:
    if math.isinf(norm_type) or window["ceil_mode"]:
        raise Unimplemented("pd_op.lp_pool2d is supported only for a finite norm_type, and without ceil_mode.")
    window.update(ksize=kernel_size, pooling_type="avg", exclusive=False)
    mean = b.call("pool2d", b.call("pow", x, factor=norm_type), **window)
    return b.call("pow", b.call("scale", mean, scale=math.prod(kernel_size)), factor=1 / norm_type)


def _fractional_max_pool(b: Builder, x: Variable, *, return_mask: bool, **windows: Any) -> list[Variable]:
    op, spelling = registry.lookup("pw_fractional_max_pool")
    results = {slot: b.variable("fractional_max_pool") for slot in spelling.out}
    for slot, spec in b.spell(spelling.type, {spelling.slot(op.inputs[0].name): x}, results, windows).items():
        results[slot].set_spec(spec)
    return list(results.values())


def _copy(b: Builder, x: Variable, **placement: Any) -> Variable:
    return b.call("assign", x)


COMPOSITES: dict[str, Callable[..., Variable | list[Variable]]] = {
    "linear_v2": _linear,
    "masked_fill": _masked_fill,
    "var": _var,
    "std": lambda b, x, **attrs: b.call("sqrt", _var(b, x, **attrs)),
    "rms_norm": _rms_norm,
    "swiglu": _swiglu,
    "baddbmm": _baddbmm,
    "range_v2": _range,
    "lp_pool2d": _lp_pool2d,
    **dict.fromkeys(["fractional_max_pool2d", "fractional_max_pool3d"], _fractional_max_pool),
    "gammaln": lambda b, x: b.call("lgamma", x),
    "shape_broadcast": _shape_broadcast,
    "slice_array_dense": lambda b, array, start: b.call("read_from_array", array, b.cast(start, dtypes.int64)),
    "select_input": lambda b, mask, *choices: b.call("select_input", list(choices), mask),
    **dict.fromkeys(["share_data", "memcpy", "memcpy_d2h", "memcpy_h2d", "shadow_feed", "copy_to"], _copy),
}
