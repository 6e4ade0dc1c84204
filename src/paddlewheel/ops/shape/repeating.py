"""Repeating, flipping and rolling axes."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import op
from paddlewheel.ir import Builder, Edge, Graph, Variable
from paddlewheel.ops.rules import as_axis, broadcast_shapes, sum_to, with_size
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, Dynamic, Legacy, Pir, Spec, composite
from paddlewheel.schema.spelling import Attrs, as_longs
from paddlewheel.values.nested import TensorArray


def _expanded(x: Spec, *, shape: tuple[int, ...]) -> Spec:
    extra = len(shape) - x.ndim
    if extra < 0 or any(size < 0 and size is not UNKNOWN for size in shape[:extra]):
        raise InvalidArgument(f"A tensor of shape {list(x.shape)} cannot be expanded to {list(shape)}.")
    sizes = list(shape[:extra])
    for old, new in zip(x.shape, shape[extra:], strict=True):
        if old not in (1, UNKNOWN, new) and new != -1:
            raise InvalidArgument(f"Only sizes of 1 can be expanded, so {list(x.shape)} cannot become {list(shape)}.")
        sizes.append(old if new == -1 and not (new is UNKNOWN and old == 1) else new)
    return x.shaped(sizes)


@op(
    legacy=Legacy("expand_v2", shape=Dynamic("shape", tensor="Shape", items="expand_shapes_tensor")),
    pir=Pir(operands="x shape"),
    infer=_expanded,
    aliasing=MAY_ALIAS,
)
def expand(x: torch.Tensor, *, shape: tuple[int, ...] = ()) -> torch.Tensor:
    return x.expand(shape)


@op(legacy="expand_as_v2", pir=Pir(wide="target_shape"), aliasing=MAY_ALIAS)
def expand_as(x: torch.Tensor, y: torch.Tensor | None, *, target_shape: tuple[int, ...] = ()) -> torch.Tensor:
    return x.expand(target_shape if y is None else y.shape)


@expand_as.infer
def _(x: Spec, y: Spec | None, *, target_shape: tuple[int, ...]) -> Spec:
    return _expanded(x, shape=target_shape if y is None else y.shape)


@expand.gradient
@expand_as.gradient
def _(x_shape: torch.Size, out_grad: torch.Tensor) -> torch.Tensor:
    return sum_to(out_grad, x_shape)


expand.onnx(lambda g, x, *, shape: g.Expand(x, g.Abs(g.vector(shape))), dynamic="shape")  # -1 acts as 1.
expand_as.onnx(lambda g, x, y, *, target_shape: g.Expand(x, g.Shape(y) if y else g.vector(target_shape)))


@op(legacy=Legacy("expand_as", y="target_tensor"), infer=lambda x, y: x.shaped(y.shape))
def tile_as(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """What `expand_as` did in 1.x: repeat whole copies until the shape is that of `y`."""
    if x.ndim != y.ndim or any(not old or new % old for old, new in zip(x.shape, y.shape, strict=True)):
        raise InvalidArgument(f"Each size of {list(y.shape)} must be a multiple of that of {list(x.shape)}.")
    return x.repeat([new // old for old, new in zip(x.shape, y.shape, strict=True)])


@op(
    legacy=[
        Legacy("tile", repeat_times=Dynamic("repeat_times", tensor="RepeatTimes", items="repeat_times_tensor")),
        Legacy("expand", repeat_times=Dynamic("expand_times", tensor="ExpandTimes", items="expand_times_tensor")),
    ],
    pir=Pir(operands="x repeat_times"),
)
def tile(x: torch.Tensor, *, repeat_times: tuple[int, ...] = ()) -> torch.Tensor:
    return torch.tile(x, repeat_times)


@tile.infer
def _(x: Spec, *, repeat_times: tuple[int, ...]) -> Spec:
    if any(count < 0 and count is not UNKNOWN for count in repeat_times):
        raise InvalidArgument(f"The numbers of copies must not be negative, but they are {list(repeat_times)}.")
    shape = (1,) * (len(repeat_times) - x.ndim) + x.shape
    counts = (1,) * (x.ndim - len(repeat_times)) + repeat_times
    return x.shaped(size * count for size, count in zip(shape, counts, strict=True))


@tile.onnx(dynamic="repeat_times")
def _(g: Graph, x: Edge, *, repeat_times: Any) -> Any:
    count = repeat_times.spec.numel if isinstance(repeat_times, Edge) else len(repeat_times)
    source = g.Unsqueeze(x, g.vector(range(count - x.ndim))) if count > x.ndim else x
    return g.Tile(source, g.Concat(g.vector([1] * (x.ndim - count)), g.vector(repeat_times), axis=0))


@op(
    legacy="broadcast_tensors",
    pir=True,
    infer=lambda x: [each.shaped(broadcast_shapes(*(other.shape for other in x))) for each in x],
    aliasing=MAY_ALIAS,
)
def broadcast_tensors(x: list[torch.Tensor]) -> list[torch.Tensor]:
    return list(torch.broadcast_tensors(*x))


def _read_dims(attrs: Attrs) -> None:
    if "dims" in attrs:
        attrs["axis"] = attrs["dims"]


def _turned(x: Spec, *, axis: tuple[int, ...]) -> Spec:
    for each in axis:
        as_axis(each, x.ndim)
    return x


@op(
    legacy=[Legacy("flip", read=_read_dims), Legacy("reverse")],
    pir=[Pir(), Pir("reverse", legacy="reverse", operands="x axis")],
    infer=_turned,
)
def flip(x: torch.Tensor, *, axis: tuple[int, ...]) -> torch.Tensor:
    if isinstance(x, TensorArray):
        return TensorArray(reversed(x))
    return x.flip(tuple({as_axis(each, x.ndim) for each in axis}))


@flip.onnx
def _(g: Graph, x: Edge, *, axis: Any) -> Any:
    back = g.vector([-1] * len(axis))
    return g.Slice(x, back, g.vector([-(2**62)] * len(axis)), g.vector(axis), back)


@op(
    legacy=Legacy(
        "roll", shifts=Dynamic("shifts", tensor="ShiftsTensor"), read=_read_dims, write=as_longs("shifts", "axis")
    ),
    pir=Pir(operands="x shifts", wide="axis"),
    infer=_turned,
)
def roll(x: torch.Tensor, *, shifts: tuple[int, ...] = (), axis: tuple[int, ...] = ()) -> torch.Tensor:
    return x.roll(shifts, axis)


@roll.onnx
def _(g: Graph, x: Edge, *, shifts: Any, axis: Any) -> Any:
    out = x if axis else g.reshaped(x, [-1])
    for shift, each in zip(shifts, axis or [0], strict=True):
        axes = g.vector([each])
        cut = g.Mod(g.vector([-shift]), g.Gather(g.Shape(out), axes).at_least(1))
        out = g.Concat(g.Slice(out, cut, g.vector([2**62]), axes), g.Slice(out, g.vector([0]), cut, axes), axis=each)
    return out if axis else g.Reshape(out, g.Shape(x))


_SIZED: Attrs = {"extra": {"output_size": -1}, "wide": "output_size"}


@op(
    legacy=Legacy("repeat_interleave", counts="RepeatsTensor", repeats="Repeats", axis="dim", hints="output_size"),
    pir=[
        Pir(
            "repeat_interleave_with_tensor_index",
            ignores="repeats",
            when=lambda draft: draft.inputs["RepeatsTensor"] is not None,
            **_SIZED,
        ),
        Pir(operands="x", **_SIZED),
    ],
)
def repeat_interleave(x: torch.Tensor, counts: torch.Tensor | None, *, repeats: int = 0, axis: int = 0) -> torch.Tensor:
    return x.repeat_interleave(repeats if counts is None else counts, axis)


@repeat_interleave.infer
def _(x: Spec, counts: Spec | None, *, repeats: int, axis: int) -> Spec:
    size = x.shape[as_axis(axis, x.ndim)]
    return x.shaped(with_size(x.shape, axis, size * repeats if counts is None else UNKNOWN))


@composite("shape_broadcast")
def _(b: Builder, x: Variable, y: Variable) -> Variable:
    """The shape that two shapes broadcast to."""
    rank = max(x.spec.numel, y.spec.numel)
    if min(x.spec.numel, y.spec.numel) < 0:
        raise Unimplemented("pd_op.shape_broadcast is supported only for shapes of known rank.")
    x, y = (b.call("concat", [b.full(1, each.dtype, [rank - each.spec.numel]), each], axis=0) for each in (x, y))
    return b.call("where", b.call("equal", x, b.full(1, x.dtype)), b.cast(y, x.dtype), x)
