"""Linear algebra that Paddle composes in Python."""

from __future__ import annotations

import math
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Variable
from paddlewheel.transforms.exporting.rules import (
    Ints,
    add,
    cast,
    counting,
    div,
    eq,
    flat,
    le,
    lt,
    most,
    mul,
    ops,
    part,
    reshaped,
    rule,
    size,
    squeezed,
    sub,
    to_end,
    unsqueezed,
    where,
    widest,
)  # fmt: skip
from paddlewheel.transforms.exporting.targets import PIR

_TERMS, _SQUARINGS = 14, 40


def _conjugate(x: Variable) -> Any:
    return ops.conj(x) if x.dtype.is_complex else x


def _adjoint(x: Variable) -> Any:
    return _conjugate(to_end(x, [-1, -2]))


def _identity_like(x: Variable) -> Any:
    return ops.tril_triu(ops.tril_triu(ops.full_like(x, value=1)), lower=True)


@rule(ops.einsum, always=PIR)
def _(operands: list[Variable], *, equation: str) -> Any:
    """Paddle 3 can give a lone operand back as the result, and then overwrite that."""
    return ops.einsum([ops.assign(operands[0])], equation=equation) if len(operands) == 1 else None


@rule(ops.vander)
def _(x: Variable, *, n: int | None, increasing: bool) -> Any:
    is_later = unsqueezed(lt(0, counting(size(x, 0) if n is None else n)), 0)
    column = unsqueezed(x, 1)
    spread = mul(ops.full_like(column, value=1), cast(is_later, x.dtype))
    powers = ops.cumprod(where(cast(spread, dtypes.bool_), mul(column, spread), 1), dim=1)
    return powers if increasing else ops.flip(powers, axis=[1])


@rule(ops.matrix_exp)
def _(x: Variable) -> Any:
    """Taylor's series of a matrix that was halved until its norm is under 1/2, squared as often again.

    The norm must be under 2**39, and beyond that the result is NaN.
    """
    if not x.ndim:
        return ops.exp(x)
    x = widest(x)
    norm = ops.sum(ops.abs(x), axis=[-2, -1], keepdim=True)
    halvings = ops.ceil(div(ops.log(most(mul(norm, 2), 1)), math.log(2)))
    halvings = where(le(halvings, _SQUARINGS), halvings, math.nan)
    small = div(x, cast(ops.exp(mul(halvings, math.log(2))), x.dtype))
    halvings = add(halvings, ops.full_like(ops.abs(x), value=0))
    found = identity = _identity_like(x)
    for term in range(_TERMS, 0, -1):
        found = add(identity, div(ops.matmul(small, found), term))
    for done in range(_SQUARINGS):
        found = where(lt(done, halvings), ops.matmul(found, found), found)
    return found


@rule(ops.svdvals)
def _(x: Variable) -> Any:
    return ops.svd(x)[1]


@rule(ops.singular_norm)
def _(x: Variable, *, p: float, axis: Ints, keepdim: bool) -> Any:
    found = {1: ops.sum, 2: ops.max, -2: ops.min}[int(p)](ops.svd(to_end(x, axis))[1], axis=[-1], keepdim=True)
    if not keepdim:
        return squeezed(found, -1)
    return reshaped(found, [1 if each - x.ndim in axis or each in axis else size(x, each) for each in range(x.ndim)])


@rule(ops.pinv)
def _(x: Variable, *, rcond: float, hermitian: bool) -> Any:
    if hermitian:
        values, left = ops.eigh(x)
        right = left
    else:
        left, values, right = ops.svd(x)
        right = _adjoint(right)
    kept = lt(mul(ops.max(ops.abs(values), axis=[-1], keepdim=True), rcond), ops.abs(values))
    inverses = cast(where(kept, div(1, where(kept, values, 1)), 0), x.dtype)
    return ops.matmul(mul(right, unsqueezed(inverses, -2)), _adjoint(left))


@rule(ops.lu_solve)
def _(b: Variable, factors: Variable, pivots: Variable, *, trans: str) -> Any:
    order, lower, upper = ops.lu_unpack(factors, cast(pivots, dtypes.int32))
    if trans == "N":
        halfway = ops.triangular_solve(lower, ops.matmul(order, b, transpose_x=True), upper=False)
        return ops.triangular_solve(upper, halfway)
    if trans == "C":
        lower, upper = _conjugate(lower), _conjugate(upper)
    halfway = ops.triangular_solve(upper, b, transpose=True)
    return ops.matmul(order, ops.triangular_solve(lower, halfway, upper=False, transpose=True))


def _reflections(x: Variable, tau: Variable) -> tuple[Any, Any]:
    """V and W such that the product of the reflections is I - V W."""
    x = part(x, -1, 0, size(tau, -1))
    vectors = add(ops.tril_triu(x, diagonal=-1, lower=True), _identity_like(x))
    rows = mul(unsqueezed(tau, -1), _adjoint(vectors))
    return vectors, ops.triangular_solve(ops.matmul(rows, vectors), rows, unitriangular=True)


@rule(ops.householder_product)
def _(x: Variable, tau: Variable) -> Any:
    vectors, rows = _reflections(x, tau)
    return sub(_identity_like(x), ops.matmul(vectors, part(rows, -1, 0, size(x, -1))))


@rule(ops.ormqr)
def _(x: Variable, tau: Variable, y: Variable, *, left: bool, transpose: bool) -> Any:
    first, second = _reflections(x, tau)
    if transpose:
        first, second = _adjoint(second), _adjoint(first)
    return sub(y, ops.matmul(first, ops.matmul(second, y)) if left else ops.matmul(ops.matmul(y, first), second))


@rule(ops.orthogonal)
def _(*, shape: Ints, gain: float, seed: int, dtype: DType) -> Any:
    rows, columns = shape[0], math.prod(shape[1:])
    q, r = ops.qr(ops.gaussian(shape=[max(rows, columns), min(rows, columns)], seed=seed, dtype=dtypes.float64))
    q = mul(q, mul(ops.sign(ops.diagonal(r)), gain))
    return reshaped(to_end(q, [1, 0]) if rows < columns else q, shape)


def _scatter_matrix(x: Variable, weights: Variable) -> Any:
    """The weighted sums of the products of the rows' deviations."""
    rows, weights = widest(x if x.ndim == 2 else reshaped(x, [1, -1])), unsqueezed(weights, 0)
    shares = cast(div(weights, ops.sum(weights, axis=[1], keepdim=True)), rows.dtype)
    centred = sub(rows, ops.sum(mul(rows, shares), axis=[1], keepdim=True))
    return ops.matmul(mul(centred, cast(weights, rows.dtype)), _adjoint(centred))


def _ones(x: Variable) -> Any:
    return ops.full(shape=[size(x, -1) if x.ndim else 1], value=1, dtype=dtypes.float64)


def _as_declared(matrix: Variable, x: Variable) -> Any:
    return reshaped(matrix, []) if x.ndim < 2 or x.spec.shape[0] == 1 else matrix


@rule(ops.cov)
def _(x: Variable, fweights: Variable | None, aweights: Variable | None, *, correction: int) -> Any:
    counts, shares = (_ones(x) if each is None else flat(widest(each)) for each in (fweights, aweights))
    weights = mul(counts, shares)
    total, squares = (ops.sum(each, axis=[0], keepdim=True) for each in (weights, mul(weights, shares)))
    matrix = _scatter_matrix(x, weights)
    return _as_declared(div(matrix, cast(most(sub(total, mul(div(squares, total), correction)), 0), matrix.dtype)), x)


@rule(ops.corrcoef)
def _(x: Variable) -> Any:
    matrix = _scatter_matrix(x, _ones(x))
    spread = cast(ops.sqrt(ops.abs(ops.diagonal(matrix))), matrix.dtype)
    found = div(div(matrix, unsqueezed(spread, 0)), unsqueezed(spread, 1))
    return _as_declared(
        found if x.dtype.is_complex else where(eq(found, found), ops.clip(found, min=-1, max=1), found), x
    )


@rule(ops.cdist)
def _distances(x: Variable, y: Variable, *, p: float) -> Any:
    return ops.p_norm(sub(unsqueezed(x, -2), unsqueezed(y, -3)), porder=p, axis=-1)


@rule(ops.pdist)
def _(x: Variable, *, p: float) -> Any:
    rows = counting(size(x, 0))
    return ops.masked_select(_distances(x, x, p=p), lt(unsqueezed(rows, 1), unsqueezed(rows, 0)))
