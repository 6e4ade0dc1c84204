"""Decompositions of matrices, and what is solved with them. Leading axes are a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import CallableOp, op
from paddlewheel.ops.math import summation
from paddlewheel.ops.rules import Pair, Triple, probing
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, Legacy, Pir, Spec


def _regular(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """A sample that every decomposition accepts: identity matrices, or ones as vectors and pivots."""
    if len(shape) < 2 or not (dtype.is_floating_point or dtype.is_complex):
        return torch.ones(shape, dtype=dtype)
    return torch.eye(*shape[-2:], dtype=dtype).expand(shape)


def _probed(**settings: Any) -> Callable[[Callable[..., Any]], CallableOp]:
    def define(kernel: Callable[..., Any]) -> CallableOp:
        defined = op(lod=False, **settings)(kernel)
        probing(defined, _regular)
        return defined

    return define


def _square(x: Spec) -> Spec:
    if x.ndim < 2 or (x.shape[-1] != x.shape[-2] and UNKNOWN not in x.shape[-2:]):
        raise InvalidArgument(f"Expected square matrices, but the shape is {list(x.shape)}.")
    return x.shaped(x.shape)


def _invertible(x: Spec) -> Spec:
    if x.dtype.label not in ("float32", "float64", "complex64", "complex128"):
        raise WrongType(f"A matrix to invert must be float32, float64 or complex, but it is {x.dtype.label}.")
    return _square(x)


@op(legacy=Legacy("inverse", x="Input", out="Output"), pir=True, infer=_invertible)
def inverse(x: torch.Tensor) -> torch.Tensor:
    return torch.linalg.inv(x)


@op(legacy="cholesky", pir=True, infer=_square)
def cholesky(x: torch.Tensor, *, upper: bool = False) -> torch.Tensor:
    return torch.linalg.cholesky(x, upper=upper)


@op(legacy="matrix_power", pir=True, infer=_square, aliasing=MAY_ALIAS)
def matrix_power(x: torch.Tensor, *, n: int) -> torch.Tensor:
    return torch.linalg.matrix_power(x, n)


@op(infer=lambda x: _square(x) if x.ndim else x)
def matrix_exp(x: torch.Tensor) -> torch.Tensor:
    return torch.linalg.matrix_exp(x.contiguous()) if x.ndim else x.exp()


@op(legacy=Legacy("determinant", x="Input"), pir=True, infer=lambda x: x.shaped(_square(x).shape[:-2]), lod=False)
def det(x: torch.Tensor) -> torch.Tensor:
    return torch.linalg.det(x.float()).to(x.dtype) if x.element_size() == 2 else torch.linalg.det(x)


@op(
    legacy=Legacy("slogdeterminant", x="Input"),
    pir=True,
    infer=lambda x: x.shaped((2, *_square(x).shape[:-2])),
    lod=False,
)
def slogdet(x: torch.Tensor) -> torch.Tensor:
    return torch.stack(tuple(torch.linalg.slogdet(x)))


@_probed(legacy="cholesky_solve", pir=True)
def cholesky_solve(x: torch.Tensor, y: torch.Tensor, *, upper: bool = False) -> torch.Tensor:
    return torch.cholesky_solve(x, y.triu() if upper else y.tril(), upper)


@_probed(legacy="solve", pir=True)
def solve(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """`y` is a vector if it has one axis, and a batch of them if it has the shape of `x` without its last axis."""
    _invertible(Spec(tuple(x.shape), dtypes.FROM_TORCH[x.dtype]))
    return torch.linalg.solve(x, y)


@_probed(legacy="triangular_solve", pir=True)
def triangular_solve(
    x: torch.Tensor, y: torch.Tensor, *, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> torch.Tensor:
    return torch.linalg.solve_triangular(
        x.mT if transpose else x, y, upper=upper != transpose, unitriangular=unitriangular
    )


@_probed(legacy=Legacy("eig", out=("Eigenvalues", "Eigenvectors")), pir=True)
def eig(x: torch.Tensor) -> Pair:
    return tuple(torch.linalg.eig(x))


@_probed(legacy="eigvals", pir=True)
def eigvals(x: torch.Tensor) -> torch.Tensor:
    """Paddle hands LAPACK the transpose, which has the same eigenvalues in another order."""
    return torch.linalg.eigvals(x.mT if x.ndim > 1 else x)


@_probed(legacy=Legacy("eigh", out=("Eigenvalues", "Eigenvectors"), triangle="UPLO"), pir=Pir(triangle="UPLO"))
def eigh(x: torch.Tensor, *, triangle: str = "L") -> Pair:
    return tuple(torch.linalg.eigh(x, triangle))


@_probed(
    legacy=Legacy("eigvalsh", out="Eigenvalues", unused=["Eigenvectors"], triangle="UPLO"),
    pir=Pir(extra={"is_test": False}, triangle="uplo"),
)
def eigvalsh(x: torch.Tensor, *, triangle: str = "L") -> torch.Tensor:
    return torch.linalg.eigvalsh(x, triangle)


@_probed(legacy=Legacy("svd", out=("U", "S", "VH")), pir=True)
def svd(x: torch.Tensor, *, full_matrices: bool = False) -> Triple:
    return tuple(torch.linalg.svd(x, full_matrices))


@_probed(pir=True)
def svdvals(x: torch.Tensor) -> torch.Tensor:
    return torch.linalg.svdvals(x)


@_probed(legacy=Legacy("qr", out=("Q", "R")), pir=True)
def qr(x: torch.Tensor, *, mode: str = "reduced") -> Pair:
    return tuple(torch.linalg.qr(x, mode))


@_probed(legacy=Legacy("lu", out=("Out", "Pivots", "Infos"), pivot="pivots"), pir=True)
def lu(x: torch.Tensor, *, pivot: bool = True) -> Triple:
    return tuple(torch.linalg.lu_factor_ex(x, pivot=pivot))


def _unpacked(x: Spec, y: Spec, *, unpack_ludata: bool, unpack_pivots: bool) -> tuple[Spec, ...]:
    if x.ndim < 2:
        raise InvalidArgument(f"Expected matrices, but the shape is {list(x.shape)}.")
    *batch, rows, columns = x.shape
    least = UNKNOWN if UNKNOWN in (rows, columns) else min(rows, columns)
    parts = (unpack_pivots, (rows, rows)), (unpack_ludata, (rows, least)), (unpack_ludata, (least, columns))
    return tuple(x.shaped((*batch, *shape) if wanted else (0,)) for wanted, shape in parts)


@op(legacy=Legacy("lu_unpack", out=("Pmat", "L", "U"), y="Pivots"), pir=True, infer=_unpacked, lod=False)
def lu_unpack(x: torch.Tensor, y: torch.Tensor, *, unpack_ludata: bool = True, unpack_pivots: bool = True) -> Triple:
    """PyTorch trusts the pivots, and writes outside its memory if they do not fit."""
    expected = [*x.shape[:-2], min(x.shape[-2:], default=0)]
    if unpack_pivots and list(y.shape) != expected:
        raise InvalidArgument(f"The pivots must have the shape {expected}, but it is {list(y.shape)}.")
    if y.numel() and not 1 <= y.min() <= y.max() <= x.shape[-2]:
        raise InvalidArgument(f"Pivots must be from 1 to {x.shape[-2]}, but they are from {y.min()} to {y.max()}.")
    return tuple(torch.lu_unpack(x, y.int().contiguous(), unpack_ludata, unpack_pivots))


@_probed(pir=True)
def lu_solve(b: torch.Tensor, factors: torch.Tensor, pivots: torch.Tensor, *, trans: str = "N") -> torch.Tensor:
    pivots = pivots.int().expand(factors.shape[:-1]).contiguous()
    if trans == "T":
        return torch.linalg.lu_solve(factors, pivots, b.conj(), adjoint=True).conj().resolve_conj()
    return torch.linalg.lu_solve(factors, pivots, b, adjoint=trans == "C")


@_probed(legacy=Legacy("lstsq", out=("Solution", "Residuals", "Rank", "SingularValues")), pir=Pir(operands="x y rcond"))
def lstsq(
    x: torch.Tensor, y: torch.Tensor, *, rcond: float | None = None, driver: str = "gels"
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    found = torch.linalg.lstsq(x.cpu(), y.cpu(), rcond, driver=driver)
    solution, residuals, rank, singular = (each.to(x.device) for each in found)
    return solution, residuals, rank.int() if rank.numel() else rank, singular


@_probed()
def pinv(x: torch.Tensor, *, rcond: float = 1e-15, hermitian: bool = False) -> torch.Tensor:
    return torch.linalg.pinv(x, rtol=rcond, hermitian=hermitian)


@_probed(legacy="multi_dot", pir=True)
def multi_dot(x: list[torch.Tensor]) -> torch.Tensor:
    return torch.linalg.multi_dot(x)


@_probed()
def householder_product(x: torch.Tensor, tau: torch.Tensor) -> torch.Tensor:
    return torch.linalg.householder_product(x, tau)


@_probed()
def ormqr(x: torch.Tensor, tau: torch.Tensor, y: torch.Tensor, *, left: bool, transpose: bool) -> torch.Tensor:
    return torch.ormqr(x, tau, y, left, transpose)


def _rank_in_pir(name: str, operands: str, lacks: str, slot: str) -> Pir:
    """The form that is written if `slot` is filled."""
    return Pir(
        name,
        operands=operands,
        lacks=lacks,
        ignores="dtype",  # The declaration of the result has it.
        when=lambda draft: draft.inputs[slot] is not None,
        read=lambda draft: draft.attrs.update(dtype=dtypes.int64.value),
    )


@_probed(
    legacy=Legacy("matrix_rank", atol="TolTensor", rtol="RtolTensor"),
    pir=[
        _rank_in_pir("matrix_rank_atol_rtol", "x atol rtol", "tol use_default_tol", "RtolTensor"),
        _rank_in_pir("matrix_rank_tol", "x atol", "tol", "TolTensor"),
        _rank_in_pir("matrix_rank", "x", "", "X"),
    ],
    differentiable=False,
)
def matrix_rank(
    x: torch.Tensor,
    atol: torch.Tensor | None,
    rtol: torch.Tensor | None,
    *,
    tol: float = 0.0,
    use_default_tol: bool = True,
    hermitian: bool = False,
    dtype: dtypes.DType = dtypes.int32,
) -> torch.Tensor:
    if atol is None and not use_default_tol:
        atol = torch.tensor(tol, dtype=torch.float64, device=x.device)
    return torch.linalg.matrix_rank(x, atol=atol, rtol=rtol, hermitian=hermitian).to(dtype.torch)


@op(infer=lambda x, *others: x.shaped(() if x.ndim < 2 or x.shape[0] == 1 else x.shape[:1] * 2), lod=False)
def cov(
    x: torch.Tensor, fweights: torch.Tensor | None, aweights: torch.Tensor | None, *, correction: int
) -> torch.Tensor:
    if fweights is not None and (fweights != fweights.long()).any():
        raise InvalidArgument("`fweights` are counts, so they must be whole numbers.")
    counts = None if fweights is None else fweights.long()

    def covariance(x: torch.Tensor) -> torch.Tensor:
        shares = None if aweights is None else aweights.to(x.real.dtype)
        return torch.cov(x, correction=correction, fweights=counts, aweights=shares)

    return summation.in_float64(covariance, x, x.shape[-1] if x.ndim else 1)


@op(infer=cov.shape_rule, lod=False)
def corrcoef(x: torch.Tensor) -> torch.Tensor:
    return summation.in_float64(torch.corrcoef, x, x.shape[-1] if x.ndim else 1)
