"""Finding and ordering elements."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.core import dtypes, randomness
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument, KernelError, WrongType
from paddlewheel.dispatch import CallableOp, detached_op, op, sampling_op
from paddlewheel.ir import Builder, Edge, Graph, Operation, Variable
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import arithmetic, elementwise
from paddlewheel.ops.math.reduction import reduced_shape
from paddlewheel.ops.rules import Pair, agreed, as_axis, broadcast_shapes, checked_index, promoted, sum_to, with_size
from paddlewheel.ops.shape import layout
from paddlewheel.schema import UNKNOWN, Dynamic, Legacy, Pir, Spec, composite
from paddlewheel.schema.spelling import VarRef

_WITH_INDICES = ("Out", "Indices")


def _position(function: Callable[..., torch.Tensor], name: str, type_: str, last: float) -> CallableOp:
    def kernel(
        x: torch.Tensor, *, axis: int = -1, keepdims: bool = False, flatten: bool = False, dtype: DType | None = None
    ) -> torch.Tensor:
        """As in Paddle, a NaN loses to every number."""
        if x.is_floating_point():
            x = x.nan_to_num(last, torch.inf, -torch.inf)
        elif x.dtype is torch.bool:
            x = x.to(torch.uint8)
        found = function(x, None if flatten else axis, keepdims)
        return found if dtype is None else found.to(dtype.torch)

    def rule(x: Spec, *, axis: int, keepdims: bool, flatten: bool, dtype: DType | None) -> Spec:
        return Spec(reduced_shape(x.shape, () if flatten else (axis,), keepdims), dtype or dtypes.int64)

    pir = Pir(operands="x axis", wide="axis", defaults={"dtype": dtypes.int64.value})
    return op(name=name, legacy=Legacy(type_, named=name), pir=pir, infer=rule, differentiable=False)(kernel)


argmax = _position(torch.argmax, "argmax", "arg_max", -torch.inf)
argmin = _position(torch.argmin, "argmin", "arg_min", torch.inf)


def _onnx_position(
    type_: str, g: Graph, x: Edge, *, operation: Operation, axis: int, keepdims: bool, flatten: bool
) -> Any:
    values = g.reshaped(x, [-1]) if flatten else x
    if x.dtype.is_floating_point:  # A NaN loses to every number.
        values = g.Where(g.IsNaN(values), g.number(float("-inf" if type_ == "ArgMax" else "inf"), x), values)
    out = g.node(type_, values, axis=0 if flatten else axis, keepdims=int(keepdims))
    result = operation.block.var_recursive(operation.output("Out")[0])
    return g.cast(g.reshaped(out, [1] * result.ndim) if flatten else g.as_declared(out, operation), result.dtype)


argmax.onnx(functools.partial(_onnx_position, "ArgMax"), ignores="dtype")  # The result's declaration has it.
argmin.onnx(functools.partial(_onnx_position, "ArgMin"), ignores="dtype")


def _with_indices(x: Spec, shape: tuple[int, ...]) -> tuple[Spec, Spec]:
    return x.shaped(shape), Spec(shape, dtypes.int64)


@op(
    legacy=Legacy("argsort", out=_WITH_INDICES, hints="stable"),
    pir=Pir(extra={"stable": False}),
    infer=lambda x: _with_indices(x, x.shape),
)
def argsort(x: torch.Tensor, *, axis: int = -1, descending: bool = False) -> Pair:
    """Equal elements keep their order, whatever `stable` says."""
    return tuple(torch.sort(x, dim=axis, descending=descending, stable=True))


@argsort.onnx
def _(g: Graph, x: Edge, *, axis: int, descending: bool) -> Any:
    return tuple(g.TopK(x, g.Gather(g.Shape(x), g.vector([axis])), axis=axis, largest=int(descending), outputs=2))


_K = Dynamic("k", tensor="K")


@op(legacy=Legacy("top_k_v2", out=_WITH_INDICES, k=_K), pir=Pir(operands="x k"))
def topk(x: torch.Tensor, *, k: int = 1, axis: int = -1, largest: bool = True, sorted: bool = True) -> Pair:
    """The results are sorted either way, which Paddle's are too in most cases."""
    return tuple(torch.topk(x, k, axis, largest))


@topk.infer
def _topk_specs(x: Spec, *, k: int, axis: int = -1) -> tuple[Spec, Spec]:
    size = x.shape[as_axis(axis, x.ndim)] if x.ndim else 1
    if k is not UNKNOWN and (k < 0 or 0 <= size < k):
        raise InvalidArgument(f"`k` must be from 0 to the size of the axis, {size}, but it is {k}.")
    return _with_indices(x, with_size(x.shape, axis, k) if x.ndim else ())


@topk.onnx(dynamic="k", ignores="sorted")
def _(g: Graph, x: Edge, *, k: Any, axis: int, largest: bool) -> Any:
    return tuple(g.TopK(x, g.vector([k]), axis=axis, largest=int(largest), outputs=2))


def _as_topk(b: Builder, operation: Operation) -> None:
    attrs = {"k": operation.attributes.get("k", 1), "axis": -1}
    b.add("top_k_v2", operation.input_slots, operation.output_slots, attrs)


@op(legacy=Legacy("top_k", out=_WITH_INDICES, k=_K), pir=_as_topk, infer=_topk_specs)
def legacy_topk(x: torch.Tensor, *, k: int = 1) -> Pair:
    return topk.kernel(x, k=k)  # type: ignore[no-any-return]


def _one_along(x: Spec, *, axis: int, keepdim: bool) -> tuple[Spec, Spec]:
    return _with_indices(x, reduced_shape(x.shape, (axis,), keepdim))


def _kth_specs(x: Spec, *, k: int, axis: int, keepdim: bool) -> tuple[Spec, Spec]:
    size = x.shape[as_axis(axis, x.ndim)] if x.ndim else 1
    if k is not UNKNOWN and (k < 1 or 0 <= size < k):
        raise InvalidArgument(f"`k` must be from 1 to the size of the axis, {size}, but it is {k}.")
    return _one_along(x, axis=axis, keepdim=keepdim)


@op(legacy=Legacy("kthvalue", out=_WITH_INDICES), pir=Pir(wide="k"), infer=_kth_specs)
def kthvalue(x: torch.Tensor, *, k: int = 1, axis: int = -1, keepdim: bool = False) -> Pair:
    return tuple(torch.kthvalue(x, k, axis, keepdim))


@op(legacy=Legacy("mode", out=_WITH_INDICES), pir=True, infer=_one_along)
def mode(x: torch.Tensor, *, axis: int = -1, keepdim: bool = False) -> Pair:
    """The smallest of the most frequent values, and its last position."""
    if not x.ndim:
        return x.clone(), x.new_zeros((), dtype=torch.int64)
    rows = x.movedim(axis, -1)
    matches = rows == torch.mode(rows.detach(), -1, True).values
    indices = (matches * torch.arange(rows.shape[-1], device=x.device)).amax(-1, True).movedim(-1, axis)
    values = x.gather(axis, indices)
    return (values, indices) if keepdim else (values.squeeze(axis), indices.squeeze(axis))


def _chosen(condition: Spec, x: Spec, y: Spec) -> Spec:
    return Spec(broadcast_shapes(condition.shape, x.shape, y.shape), promoted(x, y))


@op(legacy="where", pir=True, onnx="Where", infer=_chosen)
def where(condition: torch.Tensor, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.where(condition, x, y)


@where.gradient
def _(
    condition: torch.Tensor, x_shape: torch.Size, y_shape: torch.Size, out_grad: torch.Tensor, *, wanted: Any
) -> tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]:
    x_grad = sum_to(torch.where(condition, out_grad, 0), x_shape) if wanted[1] else None
    return None, x_grad, sum_to(torch.where(condition, 0, out_grad), y_shape) if wanted[2] else None


@op(infer=_chosen)
def broadcast_where(condition: torch.Tensor, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The `where` of Paddle's programs does not broadcast."""
    return torch.where(condition, x, y)


@broadcast_where.decompose
def _(condition: Any, x: Any, y: Any, out: Any = None) -> Any:
    shape = broadcast_shapes(condition.spec.shape, x.spec.shape, y.spec.shape)
    # Two unknown sizes are taken to be equal, as Paddle takes them.
    whole = next((each for each in (condition, x, y) if each.spec.shape == shape), None)
    if whole is None:
        parts = [constants.full_like(each, dtype=dtypes.int32) for each in (condition, x, y)]
        whole = arithmetic.add(arithmetic.add(parts[0], parts[1]), parts[2])

    def widened(each: Any) -> Any:
        join = elementwise.logical_or if each.dtype is dtypes.bool_ else arithmetic.add
        return each if each.spec.shape == shape else join(constants.full_like(whole, dtype=each.dtype), each)

    return where(widened(condition), widened(x), widened(y), out=out)


@detached_op(
    legacy="where_index",
    pir=True,
    onnx=lambda g, x: g.Transpose(g.NonZero(x)),
    infer=lambda condition: Spec((UNKNOWN, condition.ndim), dtypes.int64),
)
def nonzero(condition: torch.Tensor) -> torch.Tensor:
    return torch.nonzero(condition)


def _selected(x: Spec, mask: Spec) -> Spec:
    if mask.dtype is not dtypes.bool_:
        raise WrongType(f"`mask` must hold bools, but its type is {mask.dtype.label}.")
    return x.shaped((UNKNOWN,))


@op(legacy=Legacy("masked_select", out="Y"), pir=True, infer=_selected, lod=False)
def masked_select(x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return torch.masked_select(x, mask)


masked_select.onnx(lambda g, x, mask: g.Compress(x, g.reshaped(g.Expand(mask, g.Shape(x)), [-1])))


@op(
    legacy=Legacy("index_select", axis="dim"),
    pir=True,
    onnx=lambda g, x, index, *, axis: g.Gather(x, index, axis=axis),
    infer=lambda x, index, *, axis: x.shaped(with_size(x.shape, axis, index.numel)),
    lod=False,
)
def index_select(x: torch.Tensor, index: torch.Tensor, *, axis: int = 0) -> torch.Tensor:
    return torch.index_select(x, axis, checked_index(index.reshape(-1), x.shape[axis], axis))


@op(legacy="index_sample", pir=True)
def index_sample(x: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    _sampled(Spec(x.shape, dtypes.float32), Spec(index.shape, dtypes.int64))
    return torch.gather(x, 1, checked_index(index, x.shape[1], 1))


@index_sample.infer
def _sampled(x: Spec, index: Spec) -> Spec:
    if x.ndim != 2 or index.ndim != 2:
        raise InvalidArgument(f"`x` and `index` must be matrices, but have {x.ndim} and {index.ndim} axes.")
    return x.shaped((agreed(x.shape[0], index.shape[0], "The rows of `x` and `index`"), index.shape[1]))


@op(infer=lambda x, index: x.shaped(index.shape), lod=False)
def take(x: torch.Tensor, index: torch.Tensor, *, mode: str = "raise") -> torch.Tensor:
    size = x.numel()
    index = index.remainder(size) if mode == "wrap" else index.clamp(0, size - 1) if mode == "clip" else index
    return torch.take(x, checked_index(index, size, 0))


@take.decompose
def _(x: Any, index: Any, *, mode: str, out: Any = None) -> Any:
    size = copies.cast(copies.numel(x), dtype=index.dtype, source=dtypes.int64)
    places = layout.reshape(index, shape=[-1])
    if mode == "clip":
        places = elementwise.minimum(elementwise.maximum(places, constants.full_like(places)), size - 1)
    elif mode == "wrap":
        places = elementwise.remainder(places, size)  # As 1.8, `%` would keep the sign.
    else:
        places = where(places < -size, places, where(places < 0, places + size, places))
    taken = index_select(layout.reshape(x, shape=[-1]), places)
    shaped = layout.reshape(taken, shape=copies.shape(index) if -1 in index.shape else index.shape, out=out)
    shaped.set_shape(index.shape)
    return shaped


@op(
    legacy=Legacy("multiplex", index="Ids"),
    pir=True,
    infer=lambda x, index: x[0].shaped((index.shape[0], *x[0].shape[1:])),
)
def multiplex(x: list[torch.Tensor], index: torch.Tensor) -> torch.Tensor:
    return torch.stack(x)[checked_index(index.reshape(-1), len(x), 0), torch.arange(len(index), device=index.device)]


def _found_places(sorted_sequence: Spec, values: Spec, *, out_int32: bool) -> Spec:
    batch, rows = sorted_sequence.shape[:-1], values.shape[:-1]
    if batch and (
        len(batch) != len(rows) or any(len({*pair} - {UNKNOWN}) > 1 for pair in zip(batch, rows, strict=True))
    ):
        raise KernelError(f"`values` must have the leading sizes {list(batch)}, but they are {list(rows)}.")
    if out_int32 and sorted_sequence.ndim and sorted_sequence.shape[-1] >= 2**31:
        raise KernelError(f"int32 cannot hold the positions in a sequence of {sorted_sequence.shape[-1]}.")
    return Spec(values.shape, dtypes.int32 if out_int32 else dtypes.int64)


@op(legacy="searchsorted", pir=True, infer=_found_places, differentiable=False, lod="values")
def searchsorted(
    sorted_sequence: torch.Tensor, values: torch.Tensor, *, out_int32: bool = False, right: bool = False
) -> torch.Tensor:
    return torch.searchsorted(sorted_sequence.contiguous(), values.contiguous(), out_int32=out_int32, right=right)


@op(infer=lambda x, test_x: Spec(x.shape, dtypes.bool_), differentiable=False)
def isin(x: torch.Tensor, test_x: torch.Tensor, *, invert: bool = False) -> torch.Tensor:
    x, test_x = (each.byte() if each.dtype is torch.bool else each for each in (x, test_x))
    return torch.isin(x, test_x, invert=invert)


@sampling_op(infer=lambda x, ps, threshold: _with_indices(x, (x.shape[0], 1)))
def top_p_sampling(x: torch.Tensor, ps: torch.Tensor, threshold: torch.Tensor | None, *, seed: int = 0) -> Pair:
    ordered, order = torch.sort(x, -1, descending=True)
    dropped = ordered.cumsum(-1) - ordered >= ps.reshape(-1, 1)
    if threshold is not None:
        dropped |= ordered < threshold.reshape(-1, 1)
    dropped[:, 0] = False
    drawn = torch.multinomial(
        ordered.masked_fill(dropped, 0).float(), 1, generator=randomness.generator(x.device, seed)
    )
    return ordered.gather(-1, drawn), order.gather(-1, drawn)


@composite("masked_fill")
def _(b: Builder, x: Variable, mask: Variable, value: Variable) -> Variable:
    # The legacy `where` does not broadcast, so everything is first brought to the common shape.
    blank = b.call(
        "elementwise_add", *(b.call("fill_any_like", each, value=0, dtype=x.dtype.value) for each in (x, mask))
    )
    shape = VarRef(b.call("shape", blank).name)
    mask, value, x = (b.call("expand_v2", each, shape=shape) for each in (mask, b.cast(value, x.dtype), x))
    return b.call("where", b.cast(mask, dtypes.bool_), value, x)
