"""Decomposing matrices and solving systems; leading axes are a batch. Products and norms are importable from here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.checks import one_of
from paddle._core.dialect import scalar
from paddle._core.public import into, public
from paddle._core.signatures import formerly
from paddle.tensor._operands import cast, constant, ends_with_name, inexact, tensor_argument
from paddle.tensor.norms import *  # noqa: F403
from paddle.tensor.products import *  # noqa: F403
from paddle.tensor.products import matrix_transpose
from paddle.tensor.stat import bincount as bincount, histogram as histogram, histogramdd as histogramdd
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.creation import random
from paddlewheel.ops.linalg import decompositions
from paddlewheel.ops.math import reduction
from paddlewheel.ops.math.unary import real_type
from paddlewheel.ops.rules import floating
from paddlewheel.values.tensor import Tensor

__all__ = [
    "cholesky", "cholesky_inverse", "cholesky_solve", "corrcoef", "cov", "det", "eig", "eigh", "eigvals", "eigvalsh",
    "householder_product", "inverse", "lstsq", "lu", "lu_solve", "lu_unpack", "matrix_exp", "matrix_power",
    "matrix_rank", "multi_dot", "ormqr", "pca_lowrank", "pinv", "qr", "slogdet", "solve", "svd", "svd_lowrank",
    "svdvals", "triangular_solve",
]  # fmt: skip


def inverse(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse of each matrix."""
    return decompositions.inverse(x, name=name)


def pinv(x: Tensor, rcond: float = 1e-15, hermitian: bool = False, name: str | None = None) -> Tensor:
    """The pseudo-inverse. Singular values below `rcond` times the largest count as zero."""
    return decompositions.pinv(x, rcond=rcond, hermitian=hermitian, name=name)


def det(x: Tensor, name: str | None = None) -> Tensor:
    """The determinant of each matrix."""
    return scalar(decompositions.det(x, name=name))


def slogdet(x: Tensor, name: str | None = None) -> Tensor:
    """The sign of the determinant and the logarithm of its magnitude, stacked along a new first axis."""
    return decompositions.slogdet(x, name=name)


def matrix_power(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """Each matrix to a whole power, which may be negative."""
    return decompositions.matrix_power(x, n=n, name=name)


def matrix_exp(x: Tensor, name: str | None = None) -> Tensor:
    """The exponential of each matrix."""
    return decompositions.matrix_exp(x, name=name)


@formerly("x tol hermitian name", ends_with_name)
def matrix_rank(
    x: Tensor,
    tol: float | Tensor | None = None,
    hermitian: bool = False,
    atol: float | Tensor | None = None,
    rtol: float | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """How many singular values exceed `tol`, or else both `atol` and `rtol` times the largest."""
    if tol is not None and (atol is not None or rtol is not None):
        raise InvalidArgument("Give either `tol`, or `atol` and `rtol`, not both.")
    limits = (
        each
        if each is None or isinstance(each, Tensor)
        else constant(x, each, real_type(floating(x.dtype))).reshape([])
        for each in (atol if tol is None else tol, rtol)
    )
    dtype = dtypes.int64 if dialect.current.int64_counts else dtypes.int32
    return scalar(decompositions.matrix_rank(x, *limits, hermitian=hermitian, dtype=dtype, name=name))


def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The product of a chain of matrices, multiplied in the cheapest order. The ends may be vectors."""
    return scalar(decompositions.multi_dot(x, name=name))


def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The triangular factor of each positive definite matrix."""
    return decompositions.cholesky(x, upper=upper, name=name)


def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Solve for the right-hand sides `x`, given the `cholesky` factor `y` of the system."""
    return decompositions.cholesky_solve(x, y, upper=upper, name=name)


def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The inverse of the matrix whose `cholesky` factor is `x`."""
    return inverse(_adjoint(x) @ x if upper else x @ _adjoint(x), name)


@formerly("x y name", ends_with_name)
def solve(x: Tensor, y: Tensor, left: bool = True, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The `z` for which `x @ z` is `y`, or without `left`, for which `z @ x` is."""
    if left:
        return decompositions.solve(x, y, name=name, out=out)
    return into(matrix_transpose(decompositions.solve(matrix_transpose(x), matrix_transpose(y)), name), out)


def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """`solve`, reading only one triangle of `x`, and with `unitriangular` not even its diagonal."""
    return decompositions.triangular_solve(
        x, y, upper=upper, transpose=transpose, unitriangular=unitriangular, name=name
    )


def lstsq(
    x: Tensor, y: Tensor, rcond: float | None = None, driver: str | None = None, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The least-squares solution, its residuals, the rank and the singular values. Some drivers leave some empty."""
    driver = one_of(driver or "gelsy", ("gels", "gelsy", "gelsd", "gelss"), "driver")
    solution, residuals, rank, singular = decompositions.lstsq(x, y, rcond=rcond, driver=driver, name=name)
    if dialect.current.gelsy_residuals and driver == "gelsy" and x.shape[-2] > x.shape[-1]:
        residuals = (x @ solution - y).square().sum(-min(y.ndim, 2))
    return solution, residuals, rank, singular


def eig(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Complex eigenvalues, and eigenvectors as columns."""
    return decompositions.eig(x, name=name)


def eigvals(x: Tensor, name: str | None = None) -> Tensor:
    """Complex eigenvalues."""
    return decompositions.eigvals(x, name=name)


def eigh(x: Tensor, UPLO: str = "L", name: str | None = None) -> tuple[Tensor, Tensor]:
    """Ascending eigenvalues, and eigenvectors, of Hermitian matrices given by their lower or upper triangle."""
    return decompositions.eigh(x, triangle=one_of(UPLO, ("L", "U"), "UPLO"), name=name)


def eigvalsh(x: Tensor, UPLO: str = "L", name: str | None = None) -> Tensor:
    """The eigenvalues of `eigh`."""
    return decompositions.eigvalsh(x, triangle=one_of(UPLO, ("L", "U"), "UPLO"), name=name)


def svd(
    x: Tensor, full_matrices: bool = False, name: str | None = None, *, out: Sequence[Tensor] | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`U`, the descending singular values `S` and `VH`, such that `x = U @ diag(S) @ VH`."""
    return decompositions.svd(x, full_matrices=full_matrices, name=name, out=out)


def svdvals(x: Tensor, name: str | None = None) -> Tensor:
    """The descending singular values."""
    return decompositions.svdvals(x, name=name)


def qr(x: Tensor, mode: str = "reduced", name: str | None = None) -> Any:
    """An orthogonal `Q` and an upper triangular `R`, "reduced" or "complete"; with the mode "r", just `R`."""
    q, r = decompositions.qr(x, mode=one_of(mode, ("reduced", "complete", "r"), "mode"), name=name)
    return r if mode == "r" else (q, r)


def lu(x: Tensor, pivot: bool = True, get_infos: bool = False, name: str | None = None) -> tuple[Tensor, ...]:
    """Both triangular factors in one matrix, the pivots counted from 1, and if asked, where a zero pivot occurred."""
    factors, pivots, infos = decompositions.lu(x, pivot=pivot, name=name)
    if not get_infos:
        return factors, pivots
    return factors, pivots, infos if infos.ndim or dialect.current.zero_d_lu_info else infos.reshape([1])


def lu_unpack(
    x: Tensor, y: Tensor, unpack_ludata: bool = True, unpack_pivots: bool = True, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`P`, `L` and `U` from the two results of `lu`."""
    return decompositions.lu_unpack(x, y, unpack_ludata=unpack_ludata, unpack_pivots=unpack_pivots, name=name)


@public(method=False)
def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: str | None = None) -> Tensor:
    """Solve for `b` with the results of `lu`: the system itself ("N"), its transpose ("T") or its adjoint ("C")."""
    return decompositions.lu_solve(b, lu, pivots, trans=one_of(trans, ("N", "T", "C"), "trans"), name=name)


def householder_product(x: Tensor, tau: Tensor, name: str | None = None) -> Tensor:
    """The first columns of the product of the reflections that `x` and `tau` describe."""
    return decompositions.householder_product(x, tau, name=name)


def ormqr(
    x: Tensor, tau: Tensor, y: Tensor, left: bool = True, transpose: bool = False, name: str | None = None
) -> Tensor:
    """Multiply `y` by the product of the reflections that `x` and `tau` describe."""
    return decompositions.ormqr(x, tau, y, left=left, transpose=transpose, name=name)


def _variables_as_rows(x: Tensor, rowvar: bool) -> Tensor:
    if tensor_argument(x).ndim not in (1, 2):
        raise InvalidArgument(f"`x` must have 1 or 2 axes, but its shape is {list(x.shape)}.")
    return inexact(x if rowvar or x.ndim == 1 else matrix_transpose(x))


def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The covariances of the rows of `x`, or of its columns, with counts and weights for the observations."""
    return scalar(
        decompositions.cov(_variables_as_rows(x, rowvar), fweights, aweights, correction=int(ddof), name=name)
    )


def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor:
    """The correlations of the rows of `x`, or of its columns."""
    return scalar(decompositions.corrcoef(_variables_as_rows(x, rowvar), name=name))


def _adjoint(x: Tensor) -> Tensor:
    return matrix_transpose(x.conj() if x.dtype.is_complex else x)


def svd_lowrank(
    x: Tensor, q: int | None = None, niter: int = 2, M: Tensor | None = None, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`U`, `S` and `V` for about the `q` largest singular values of `x - M`, by random projection."""
    most = min(tensor_argument(x).shape[-2:])
    q = min(6, most) if q is None else q
    if not 0 <= q <= most or niter < 0:
        raise InvalidArgument(f"`q` must be from 0 to {most} and `niter` at least 0, but they are {q} and {niter}.")
    x = x if M is None else x - M
    basis = qr(x @ cast(random.gaussian(shape=[x.shape[-1], q]), x.dtype))[0]
    for _ in range(niter):
        basis = qr(x @ qr(_adjoint(x) @ basis)[0])[0]
    u, s, vh = svd(_adjoint(basis) @ x, name=name)
    return basis @ u, s, _adjoint(vh)


def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of the samples in the rows of `x`, less their mean. The columns of `V` are the principal axes."""
    if not isinstance(x, Tensor):
        raise InvalidArgument(f"`x` must be a tensor, but got {type(x).__name__}.")
    return svd_lowrank(x, q, niter, reduction.mean(x, axis=-2, keepdim=True) if center else None, name)
