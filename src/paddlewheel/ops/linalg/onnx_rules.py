"""ONNX rules of the rarer products, and of the functions of matrices that a few loops give."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Edge, Graph, Operation, Wire
from paddlewheel.ops.creation.onnx_rules import diagonal, offsets
from paddlewheel.ops.linalg import decompositions, matmul, products
from paddlewheel.schema import without_onnx

matmul.mv.onnx("MatMul")
matmul.dot.onnx(lambda g, x, y, *, operation: g.as_declared((x * y).sum(-1), operation))
matmul.addmm.onnx(lambda g, term, x, y, *, beta, alpha: x @ y * alpha + term * beta if beta else x @ y * alpha)
products.diagonal.onnx(diagonal)
decompositions.multi_dot.onnx(lambda g, x, *, operation: g.as_declared(functools.reduce(g.MatMul, x), operation))


@matmul.fc.onnx
def dense(
    g: Graph, x: Wire, weight: Wire, bias: Wire | None, *, row_axes: int = 1, activation: str = "",
    padding_weights: bool = False,
) -> Any:  # fmt: skip
    out = g.Flatten(x, axis=row_axes) @ (weight[: -matmul.PADDING, : -matmul.PADDING] if padding_weights else weight)
    out = out + bias.reshape(-1) if bias else out
    return (g.Relu(out) if activation else out).shaped([g.Shape(x, end=row_axes), out.size(1)])


@products.trace.onnx
def _(g: Graph, x: Edge, *, operation: Operation, offset: int, axis1: int, axis2: int) -> Any:
    return g.as_declared(diagonal(g, x, offset=offset, axis1=axis1, axis2=axis2).sum(-1), operation)


@products.kron.onnx
def _(g: Graph, x: Edge, y: Edge) -> Any:
    rank, dtype = max(x.ndim, y.ndim), dtypes.promote(x.dtype, y.dtype)
    first, second = (each.to(dtype)[(*[None] * (rank - each.ndim), ...)] for each in (x, y))
    pairs = first[(slice(None), None) * rank] * second[(None, slice(None)) * rank]
    return pairs.shaped(g.Shape(first) * g.Shape(second))


@products.cross.onnx
def _(g: Graph, x: Edge, y: Edge, *, axis: int) -> Any:
    if axis == products.cross.attributes["axis"].default:
        axis = next(at for at, size in enumerate(x.shape) if size in (3, -1))
        if x.shape[axis] < 0:
            raise Unimplemented("It takes the first axis of size 3, and an earlier size is open.", hint="Give `axis`.")
    return x.take([1, 2, 0], axis) * y.take([2, 0, 1], axis) - x.take([2, 0, 1], axis) * y.take([1, 2, 0], axis)


@products.vander.onnx
def _(g: Graph, x: Edge, *, n: int | None, increasing: bool) -> Any:
    powers = g.arange(count := x.size(0) if n is None else n)
    return x[:, None] ** (powers if increasing else count - 1 - powers).to(x.dtype)


@products.cartesian_prod.onnx
def _grid(g: Graph, x: Sequence[Any]) -> Any:
    shape = g.vector([each.size(0) for each in x])
    columns = [g.Expand(each[(..., *[None] * (len(x) - 1 - at))], shape).reshape(-1) for at, each in enumerate(x)]
    return g.stack(columns, 1) if len(x) > 1 else x[0]


@products.combinations.onnx
def _(g: Graph, x: Edge, *, r: int, with_replacement: bool) -> Any:
    if r < 2:
        return x[:, None] if r else x[:0]
    picks = _grid(g, [g.arange(x.size(0))] * r)
    return x.take(g.Compress(picks, (picks[:, 1:] - picks[:, :-1] >= int(not with_replacement)).all(1), axis=0))


def _identity(g: Graph, like: Wire) -> Wire:
    return g.Expand(offsets(g, like.size(-1), like.size(-1)).equals(0).to(like.dtype), g.Shape(like))


def _eliminated(g: Graph, a: Wire, b: Wire) -> list[Wire]:
    """Gauss-Jordan elimination with pivots, in float64: the solution, and the determinant's sign and logarithm."""

    def step(g: Graph, at: Wire, whole: Wire, sign: Wire, size: Wire) -> Sequence[Wire]:
        best = g.ArgMax(g.Where(rows >= at, abs(whole[..., at, None]), -1), axis=-2)
        chosen = g.GatherElements(whole, g.Expand(best, [1, whole.size(-1)]), axis=-2)
        pivot, whole = chosen[..., at, None], g.Where(rows.equals(best), whole[..., at, None, :], whole)
        unit = chosen / pivot
        whole = g.Where(rows.equals(at), unit, whole - whole[..., at, None] * g.Where(pivot.equals(0), 0, unit))
        return whole, sign * g.Sign(g.Where(best.equals(at), pivot, -pivot)), size + g.Log(abs(pivot))

    count, whole = a.size(-1), g.Concat(a, b, axis=-1).to(dtypes.float64)
    rows, zeros = g.arange(count)[:, None], g.full([g.Shape(a, end=-2), 1, 1], 0, whole.dtype)
    whole, sign, size = g.loop(count, step, whole, zeros + 1, zeros)
    return [whole[..., count:].to(a.dtype), sign[..., 0, 0], size[..., 0, 0]]


def _inverse(g: Graph, x: Wire) -> Wire:
    return _eliminated(g, x, _identity(g, x))[0]


decompositions.inverse.onnx(_inverse)


@decompositions.det.onnx
def _(g: Graph, x: Edge, *, operation: Operation) -> Any:
    _, sign, size = _eliminated(g, x, x[..., :0])
    return g.as_declared((sign * g.Exp(size)).to(x.dtype), operation)


@decompositions.matrix_power.onnx
def _(g: Graph, x: Edge, *, n: int) -> Any:
    out, square = _identity(g, x), x if n >= 0 else _inverse(g, x)
    for bit in reversed(f"{abs(n):b}"):
        out, square = out @ square if bit == "1" else out, square @ square
    return out


def _transposed(x: Wire, rank: int) -> Wire:
    return x.moved(-1, -2, rank)


def _solved(g: Graph, a: Wire, b: Wire) -> Wire:
    """The axes before the matrices broadcast."""
    batch = g.vector([g.Shape(a[..., 0, 0] + b[..., 0, 0]), 1, 1])
    return _eliminated(g, g.Expand(a, batch), g.Expand(b, batch))[0]


def _triangle(g: Graph, x: Wire, upper: bool, without_diagonal: bool = False) -> Wire:
    return g.Trilu(x, int(without_diagonal) * (1 if upper else -1), upper=int(upper))


@decompositions.slogdet.onnx
def _(g: Graph, x: Edge) -> Any:
    return g.stack(_eliminated(g, x, x[..., :0])[1:], 0).to(x.dtype)


@decompositions.solve.onnx
def _(g: Graph, x: Edge, y: Edge) -> Any:
    may_be_vectors = y.ndim == x.ndim - 1 and all(
        a == b or -1 in (a, b) for a, b in zip(x.shape, y.shape, strict=False)
    )
    if may_be_vectors and y.ndim > 1 and -1 in (*x.shape[:-1], *y.shape):
        raise Unimplemented("Whether `y` is a matrix or a batch of vectors depends on an open size.")
    return _solved(g, x, y[..., None])[..., 0] if y.ndim == 1 or may_be_vectors else _solved(g, x, y)


@decompositions.triangular_solve.onnx
def _(g: Graph, x: Edge, y: Edge, *, upper: bool, transpose: bool, unitriangular: bool) -> Any:
    matrix = _triangle(g, x, upper, unitriangular)
    matrix = matrix + _identity(g, x) if unitriangular else matrix
    return _solved(g, _transposed(matrix, x.ndim) if transpose else matrix, y)


@decompositions.cholesky_solve.onnx
def _(g: Graph, x: Edge, y: Edge, *, upper: bool) -> Any:
    factors = [factor := _triangle(g, y, upper), _transposed(factor, y.ndim)]
    return _solved(g, factors[not upper], _solved(g, factors[upper], x))


@decompositions.cholesky.onnx
def _(g: Graph, x: Edge, *, upper: bool) -> Any:
    def step(g: Graph, at: Wire, rest: Wire, factor: Wire) -> Sequence[Wire]:
        column = g.Where(places[:, None] >= at, rest[..., at, None] / g.Sqrt(rest[..., at, None, at, None]), 0)
        return rest - column * _transposed(column, x.ndim), g.Where(places.equals(at), column, factor)

    places, lower = g.arange(x.size(-1)), (_transposed(x, x.ndim) if upper else x).to(dtypes.float64)
    factor = g.loop(x.size(-1), step, lower, lower)[1].to(x.dtype)
    return _transposed(factor, x.ndim) if upper else factor


@decompositions.matrix_exp.onnx
def _(g: Graph, x: Edge) -> Any:
    """Taylor's series of a fraction of `x` that is small enough, squared as often as that was halved."""
    if not x.ndim:
        return g.Exp(x)
    wide = x.to(dtypes.float64)
    halvings = (g.constant([2.0**power for power in range(64)], wide.dtype) < abs(wide).sum(-1).max()).sum()
    small = wide / g.Pow(2, halvings.to(wide.dtype))
    out = identity = _identity(g, wide)
    for order in range(18, 0, -1):
        out = identity + small @ out / order
    return g.loop(halvings, lambda g, _, matrix: [matrix @ matrix], out)[0].to(x.dtype)


def _covariance(g: Graph, x: Edge, counts: Edge | None, shares: Edge | None, *, correction: int) -> Wire:
    rows, one = x if x.ndim == 2 else x.reshape(1, -1), g.number(1, x)
    frequency, share = (g.Expand(each.to(x.dtype) if each else one, [rows.size(1)]) for each in (counts, shares))
    total = (weights := frequency * share).sum()
    centred = rows - (rows * weights).sum(1, True) / total
    return (
        (centred * weights) @ centred.permute(1, 0) / (total - (weights * share).sum() / total * correction).at_least(0)
    )


def _squeezed(g: Graph, matrix: Wire, x: Edge) -> Wire:
    """The result for one variable has no axes."""
    return matrix.reshape() if x.ndim < 2 or x.shape[0] == 1 else matrix


decompositions.cov.onnx(
    lambda g, x, counts, shares, *, correction: _squeezed(
        g, _covariance(g, x, counts, shares, correction=correction), x
    )
)


@decompositions.corrcoef.onnx
def _(g: Graph, x: Edge) -> Any:
    matrix = _covariance(g, x, None, None, correction=1)
    deviations = g.Sqrt(diagonal(g, Edge(matrix, x.spec.shaped((-1, -1))), offset=0, axis1=0, axis2=1))
    return _squeezed(g, g.Clip(matrix / deviations / deviations[:, None], -1, 1), x)


without_onnx(
    "ONNX has no such matrix decomposition",
    decompositions.eig, decompositions.eigvals, decompositions.eigh,
    decompositions.eigvalsh, decompositions.svd, decompositions.svdvals, decompositions.qr, decompositions.lu,
    decompositions.lu_unpack, decompositions.lu_solve, decompositions.lstsq, decompositions.pinv,
    decompositions.householder_product, decompositions.ormqr, decompositions.matrix_rank,
)  # fmt: skip
