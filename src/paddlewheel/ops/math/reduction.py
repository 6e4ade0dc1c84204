"""Reductions over any axes. An empty `axis` means all of them."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument, one_of
from paddlewheel.dispatch import CallableOp, detached_op, op
from paddlewheel.ir import Builder, Edge, Graph, Operation
from paddlewheel.ops.math import summation
from paddlewheel.ops.rules import as_axis, floating
from paddlewheel.schema import FLOAT32, UNKNOWN, Draft, Legacy, Pir, Spec
from paddlewheel.schema.spelling import Attrs

Axes = tuple[int, ...]


def reduced_shape(shape: Sequence[int], axis: Axes, keepdim: bool) -> tuple[int, ...]:
    if builtins.any(each is UNKNOWN for each in axis):
        return (UNKNOWN,) * (len(shape) if keepdim else len(shape) - len(axis))
    axes = {as_axis(each, len(shape)) for each in axis} or range(len(shape))
    return tuple(1 if index in axes else size for index, size in enumerate(shape) if keepdim or index not in axes)


def reduced(x: Spec, *, axis: Axes, keepdim: bool) -> Spec:
    return x.shaped(reduced_shape(x.shape, axis, keepdim))


def all_axes(x: torch.Tensor, axis: Axes) -> Axes:
    return axis or tuple(range(x.ndim))


def spread(grad: torch.Tensor, shape: Sequence[int], axis: Axes, keepdim: bool) -> torch.Tensor:
    """Repeat a reduction's result along the axes that were reduced."""
    return (grad if keepdim or not axis else grad.reshape(reduced_shape(shape, axis, True))).expand(shape)


_sum = torch.sum  # Python finds an attribute of `torch` slowly, and the method is slower still.


def spelling(type_: str, named: str | None = None, axis: str = "dim", keepdim: str = "keep_dim", **more: Any) -> Legacy:
    def read(attrs: Attrs) -> None:
        if attrs.get("reduce_all"):
            attrs[axis] = []

    def write(attrs: Attrs) -> None:
        attrs["reduce_all"] = attrs[axis] == []

    more["idle"] = {"out_dtype": -1}
    return Legacy(type_, axis=axis, keepdim=keepdim, defaults={axis: [0]}, read=read, write=write, named=named, **more)


def _without_axes(b: Builder, operation: Operation) -> None:
    """Reducing all axes gives the shape [1] in 1.x, and a 0-d tensor in PIR."""
    attrs, out = operation.attributes, b.held(operation, "Out")
    dims = attrs.get("dim", [])
    whole = attrs.get("reduce_all") or not isinstance(dims, list) or len(dims) in (0, b.held(operation, "X").ndim)
    if attrs.get("keep_dim") or not whole or out.declared_shape != (1,):
        return b.keep(operation)
    number = b.variable(operation.type, out.spec.shaped(()))
    b.add(operation.type, operation.input_slots, {"Out": number}, attrs)
    b.call("reshape2", number, shape=[1], out=out)


def _in_pir(**settings: Any) -> list[Any]:
    return [_without_axes, Pir(**{"operands": "x axis", "wide": "axis", "ignores": "reduce_all", **settings})]


def _read_sum(draft: Draft) -> None:
    if draft.attrs["out_dtype"] == -1 and not draft.inputs["X"].dtype.is_inexact:
        draft.attrs["out_dtype"] = dtypes.int64.value


def _write_sum(draft: Draft) -> None:
    dtype = draft.result.dtype
    draft.attrs["out_dtype"] = -1 if dtype is draft.inputs["X"].dtype and dtype.is_inexact else dtype


@op(
    legacy=spelling("reduce_sum", "sum", dtype="out_dtype"),
    pir=_in_pir(defaults={"dtype": -1}, read=_read_sum, write=_write_sum),
    infer=lambda x, *, axis, keepdim, dtype: Spec(reduced_shape(x.shape, axis, keepdim), dtype or x.dtype),
    precision=FLOAT32,
    on_shards=True,
)
def sum(x: torch.Tensor, *, axis: Axes = (), keepdim: bool = False, dtype: DType | None = None) -> torch.Tensor:
    """Without `dtype` the result keeps the type of `x`, small integers included."""
    if dtype is None and x.is_floating_point():
        return summation.total(x, axis, keepdim) if axis or keepdim or not x.is_contiguous() else _sum(x)
    if (x.dtype if dtype is None else dtype.torch) in (torch.float32, torch.complex64):
        return summation.total(x if dtype is None else x.to(dtype.torch), axis, keepdim)
    return torch.sum(x, axis, keepdim, dtype=x.dtype if dtype is None else dtype.torch)


@sum.gradient_when(lambda attrs: attrs.get("dtype") is None)
def _(x_shape: torch.Size, out_grad: torch.Tensor, *, axis: Axes, keepdim: bool) -> torch.Tensor:
    return spread(out_grad, x_shape, axis, keepdim)


@sum.onnx(ignores="dtype")  # The result's declaration has it.
def _(g: Graph, x: Edge, *, operation: Operation, axis: Any, keepdim: bool) -> Any:
    wide = g.cast(x, operation.block.var_recursive(operation.output("Out")[0]).dtype)
    return g.as_declared(g.ReduceSum(wide, g.vector(axis) if axis else None, keepdims=int(keepdim)), operation)


def onnx_reduction(
    type_: str, g: Graph, x: Edge, *, operation: Operation, axis: Any = (), keepdim: bool = False
) -> Any:
    dtype = operation.block.var_recursive(operation.output("Out")[0]).dtype
    source = g.cast(x, dtype)
    if dtype is dtypes.bool_:  # Counting is right for an empty tensor too.
        out = (source.all if type_ in ("ReduceMin", "ReduceProd") else source.any)(axis, keepdim)
    else:
        out = g.node(type_, source, axes=list(axis) or None, keepdims=int(keepdim))
    return g.as_declared(out, operation)


@op(legacy=spelling("reduce_mean", "mean"), pir=_in_pir(), infer=reduced, precision=FLOAT32)
def mean(x: torch.Tensor, *, axis: Axes = (), keepdim: bool = False) -> torch.Tensor:
    """The mean of integers is cut to an integer."""
    if x.is_floating_point() or x.is_complex():
        return summation.mean(x, axis, keepdim) if axis or keepdim or not x.is_contiguous() else torch.mean(x)
    return torch.mean(x.double(), axis, keepdim).to(x.dtype)


@mean.gradient
def _(x_shape: torch.Size, out_grad: torch.Tensor, *, axis: Axes, keepdim: bool) -> torch.Tensor:
    count = math.prod(x_shape) // builtins.max(out_grad.numel(), 1)
    return spread(out_grad / count, x_shape, axis, keepdim)


mean.onnx(functools.partial(onnx_reduction, "ReduceMean"), exact=True)


@op(legacy="mean", pir=[_without_axes, Pir()], infer=lambda x: x.shaped(()), lod=False, precision=FLOAT32)
def mean_all(x: torch.Tensor) -> torch.Tensor:
    return mean.kernel(x)


@mean_all.gradient
def _(x_shape: torch.Size, out_grad: torch.Tensor) -> torch.Tensor:
    return (out_grad.reshape(()) / math.prod(x_shape)).expand(x_shape)


mean_all.onnx(functools.partial(onnx_reduction, "ReduceMean"))


def _reduction(function: Callable[..., torch.Tensor], name: str, onnx: str, **settings: Any) -> CallableOp:
    def kernel(x: torch.Tensor, *, axis: Axes = (), keepdim: bool = False) -> torch.Tensor:
        return function(x, all_axes(x, axis), keepdim)

    usual = {"legacy": spelling(f"reduce_{name}", name), "pir": _in_pir(operands="x"), "infer": reduced}
    return op(name=name, onnx=functools.partial(onnx_reduction, onnx), **{**usual, **settings})(kernel)


def _product(x: torch.Tensor, axes: Axes, keepdim: bool) -> torch.Tensor:
    out = x.clone() if not x.ndim else x
    for axis in axes:
        out = torch.prod(out, axis, True, dtype=x.dtype)
    return out if keepdim else out.reshape(reduced_shape(x.shape, axes, False))


def _logsumexp(x: torch.Tensor, axes: Axes, keepdim: bool) -> torch.Tensor:
    return summation.in_float64(lambda x: torch.logsumexp(x, axes or 0, keepdim), x, summation.serial_terms(x, axes))


def _truth(x: Spec, *, axis: Axes, keepdim: bool) -> Spec:
    return Spec(reduced_shape(x.shape, axis, keepdim), dtypes.bool_)


def _inexact(x: Spec, *, axis: Axes, keepdim: bool) -> Spec:
    return Spec(reduced_shape(x.shape, axis, keepdim), floating(x.dtype))


def _whole_to_each_tie(
    x: torch.Tensor, out: torch.Tensor, out_grad: torch.Tensor, *, axis: Axes, keepdim: bool
) -> torch.Tensor:
    return spread(out_grad, x.shape, axis, keepdim) * (x == spread(out, x.shape, axis, keepdim))


# Equal extremes share the gradient of `amax`, and each gets the whole gradient of `max`.
amax, amin = _reduction(torch.amax, "amax", "ReduceMax"), _reduction(torch.amin, "amin", "ReduceMin")
max = _reduction(torch.amax, "max", "ReduceMax", pir=_in_pir())
min = _reduction(torch.amin, "min", "ReduceMin", pir=_in_pir())
max.overriding_gradient(_whole_to_each_tie)
min.overriding_gradient(_whole_to_each_tie)
prod = _reduction(
    _product,
    "prod",
    "ReduceProd",
    legacy=spelling("reduce_prod"),
    precision=FLOAT32,
    pir=_in_pir(ignores="", extra={"reduce_all": False}),
)
all = _reduction(lambda x, *rest: torch.all(x.bool(), *rest), "all", "ReduceMin", infer=_truth, differentiable=False)
any = _reduction(lambda x, *rest: torch.any(x.bool(), *rest), "any", "ReduceMax", infer=_truth, differentiable=False)
logsumexp = _reduction(
    _logsumexp,
    "logsumexp",
    "ReduceLogSumExp",
    legacy=spelling("logsumexp", axis="axis", keepdim="keepdim"),
    pir=Pir(extra={"reduce_all": False}),
    infer=_inexact,
)


def _overflow_check(name: str, test: Callable[[torch.Tensor], torch.Tensor]) -> CallableOp:
    def kernel(x: list[torch.Tensor]) -> torch.Tensor:
        found = torch.stack([test(each) for each in x])
        return (found.all() if name == "isfinite" else found.any()).reshape(1)

    rule = lambda x: Spec((1,), dtypes.bool_)  # noqa: E731
    return detached_op(name=f"legacy_{name}", legacy=name, infer=rule)(kernel)


# 1.x answered these for whole tensors.
has_nan = _overflow_check("isnan", lambda x: x.isnan().any())
has_inf = _overflow_check("isinf", lambda x: x.isinf().any())
all_finite = _overflow_check("isfinite", lambda x: x.isfinite().all())


@op(pir=True, infer=lambda x, target: x.shaped(target.shape), lod=False)
def reduce_as(x: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    if target.ndim > x.ndim:
        raise InvalidArgument(f"The shape {list(x.shape)} cannot be summed to {list(target.shape)}.")
    return summation.total_to(x, target.shape).to(x.dtype, copy=True)


@detached_op(legacy="is_empty", pir=True, infer=lambda x: Spec((), dtypes.bool_))
def is_empty(x: torch.Tensor) -> torch.Tensor:
    return torch.tensor(x.numel() == 0, device=x.device)


def _loss_spec(x: Spec, *, reduction: int) -> Spec:
    if reduction == 2:
        return x
    return x.shaped(()).typed(x.dtype if reduction or x.dtype.is_inexact else dtypes.int64)


@op(legacy="identity_loss", pir=True, infer=_loss_spec)
def identity_loss(x: torch.Tensor, *, reduction: int = 1) -> torch.Tensor:
    """The sum for 0, the mean for 1, and a copy for 2."""
    one_of(reduction, (0, 1, 2), "reduction")
    return (summation.total, summation.mean, torch.clone)[reduction](x)
