"""Norms of vectors and matrices, and the distances that they give."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from paddlewheel.dispatch import op
from paddlewheel.ir import Edge, Graph, Operation, Wire
from paddlewheel.ops.math import reduction, summation, unary
from paddlewheel.ops.math.reduction import Axes, reduced_shape
from paddlewheel.ops.math.unary import real_type
from paddlewheel.ops.rules import agreed, broadcast_shapes, same
from paddlewheel.schema import FLOAT32, UNKNOWN, Legacy, Pir, Spec


def _norm_spec(x: Spec, *, axis: Axes, keepdim: bool) -> Spec:
    return Spec(reduced_shape(x.shape, axis, keepdim), real_type(x.dtype))


@op(
    legacy=Legacy("p_norm", extra={"epsilon": 1e-12}, hints="epsilon"),
    pir=Pir(extra={"epsilon": 1e-12}),
    precision=FLOAT32,
)
def p_norm(
    x: torch.Tensor, *, porder: float = 2.0, axis: int = -1, keepdim: bool = False, asvector: bool = False
) -> torch.Tensor:
    return summation.norm(x, porder, () if asvector else (axis,), keepdim)


@p_norm.infer
def _(x: Spec, *, axis: int, keepdim: bool, asvector: bool) -> Spec:
    return _norm_spec(x, axis=() if asvector else (axis,), keepdim=keepdim)


def onnx_norm(g: Graph, x: Wire, p: float, axes: Sequence[int] = (), keepdim: bool = False) -> Any:
    if p in (1, 2):
        return g.node(f"ReduceL{int(p)}", x, axes=list(axes) or None, keepdims=int(keepdim))
    if math.isinf(p):
        return abs(x).max(axes, keepdim) if p > 0 else abs(x).min(axes, keepdim)
    return (abs(x) ** p).sum(axes, keepdim) ** (1 / p) if p else (~x.equals(0)).sum(axes, keepdim).to(x.dtype)


@p_norm.onnx
def _(g: Graph, x: Edge, *, operation: Operation, porder: float, axis: int, keepdim: bool, asvector: bool) -> Any:
    return g.as_declared(onnx_norm(g, x, porder, () if asvector or not x.ndim else [axis], keepdim), operation)


@op(
    legacy=reduction.spelling("frobenius_norm"),
    pir=Pir(operands="x axis", extra={"reduce_all": False}, keepdim="keep_dim"),
    infer=_norm_spec,
    precision=FLOAT32,
)
def frobenius_norm(x: torch.Tensor, *, axis: Axes = (), keepdim: bool = False) -> torch.Tensor:
    return summation.norm(x, 2, axis, keepdim)


@op(infer=_norm_spec)
def singular_norm(x: torch.Tensor, *, p: float, axis: Axes, keepdim: bool) -> torch.Tensor:
    """The largest singular value for a `p` of 2, the smallest for -2, and their sum for 1."""
    return torch.linalg.matrix_norm(x, "nuc" if p == 1 else p, axis, keepdim)


@op(legacy="l1_norm", pir=True, infer=lambda x: x.shaped(()), lod=False)
def l1_norm(x: torch.Tensor) -> torch.Tensor:
    return x.abs().sum()


@op(
    legacy="dist",
    pir=True,
    infer=lambda x, y: x.shaped(broadcast_shapes(x.shape, y.shape)[:0]),
    lod=False,
    precision=FLOAT32,
)
def dist(x: torch.Tensor, y: torch.Tensor, *, p: float = 2.0) -> torch.Tensor:
    """A `p` of 0 counts differences, and has zeros as its gradient."""
    apart = x - y
    return summation.norm(apart, p) if p else (apart.sign().abs() + apart.isnan()).sum()


@op(legacy="renorm", pir=True, infer=same, precision=FLOAT32)
def renorm(x: torch.Tensor, *, p: float, axis: int, max_norm: float) -> torch.Tensor:
    """PyTorch's own adds an epsilon to the norm."""
    others = [each for each in range(x.ndim) if each != range(x.ndim)[axis]]
    norms = summation.norm(x, p, tuple(others), True) if others else x.abs()
    over = norms > max_norm
    return x * torch.where(over, max_norm / torch.where(over, norms, 1), 1)


@op()
def cdist(x: torch.Tensor, y: torch.Tensor, *, p: float, compute_mode: str) -> torch.Tensor:
    """The matrix product finds a distance as a difference of squares, which cancels for points far from the origin."""
    wide = torch.promote_types(x.dtype, torch.float64 if x.is_cpu else torch.float32)
    out = torch.cdist(x.to(wide), y.to(wide), p, compute_mode).to(x.dtype)
    if p == torch.inf:  # This kernel passes over a NaN.
        return out.masked_fill(x.isnan().any(-1, True) | y.isnan().any(-1, True).mT, torch.nan)
    return out


@cdist.infer
def _(x: Spec, y: Spec) -> Spec:
    agreed(x.shape[-1], y.shape[-1], "The lengths of the points in `x` and `y`")
    return x.shaped((*broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-2]))


@op(infer=lambda x: x.shaped((UNKNOWN if x.shape[0] < 0 else x.shape[0] * (x.shape[0] - 1) // 2,)), lod=False)
def pdist(x: torch.Tensor, *, p: float) -> torch.Tensor:
    return summation.in_float64(lambda x: torch.pdist(x, p), x, x.shape[-1])


@op(infer=lambda x, *, axis, keepdim: reduction.reduced(x.typed(unary.real_type(x.dtype)), axis=axis, keepdim=keepdim))
def vector_norm(x: torch.Tensor, *, p: float, axis: Axes, keepdim: bool) -> torch.Tensor:
    return summation.norm(x, p, axis, keepdim)


@vector_norm.decompose
def _(x: Any, *, p: float, axis: Axes, keepdim: bool, out: Any = None) -> Any:
    size, settings = unary.abs(x), {"axis": axis, "keepdim": keepdim}
    if math.isinf(p):
        return (reduction.amax if p > 0 else reduction.amin)(size, out=out, **settings)
    if p in (0, 1):
        return reduction.sum(size if p else unary.sign(size), out=out, **settings)
    return unary.pow(reduction.sum(unary.pow(size, y=p), **settings), y=1 / p, out=out)
