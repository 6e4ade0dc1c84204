"""Norms and distances."""

from __future__ import annotations

import math
from collections.abc import Sequence

from paddle._core import dialect
from paddle._core.dialect import scalar
from paddle._core.public import into
from paddle._core.signatures import formerly
from paddle.tensor._operands import Axis, cast, ends_with_name, inexact, pair, tensor_argument
from paddle.tensor.inplace import in_place
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops import rules
from paddlewheel.ops.linalg import decompositions
from paddlewheel.ops.math import norms, reduction, unary
from paddlewheel.values.tensor import Tensor

__all__ = [
    "cdist", "cond", "dist", "matrix_norm", "norm", "pdist", "renorm", "renorm_", "vector_norm",
]  # fmt: skip


def _axes(axis: Axis) -> list[int]:
    return [] if axis is None else list(axis) if isinstance(axis, list | tuple) else [int(axis)]  # type: ignore[arg-type]


def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: Axis = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`sum(|x|**p)**(1/p)` over the axes. A `p` of 0 counts elements that are not zero; infinities take extremes."""
    if isinstance(p, str | list | tuple):
        raise InvalidArgument(f"`p` must be a number for the norm of a vector, but it is {p!r}.")
    x, axes = inexact(cast(x, dtype)), _axes(axis)
    if len(axes) <= 1:
        along = axes[0] if axes else -1
        return scalar(norms.p_norm(x, porder=p, axis=along, asvector=not axes, keepdim=keepdim, name=name, out=out))
    if p == 2:
        return scalar(norms.frobenius_norm(x, axis=axes, keepdim=keepdim, name=name, out=out))
    return scalar(norms.vector_norm(x, p=p, axis=axes, keepdim=keepdim, name=name, out=out))


def matrix_norm(
    x: Tensor, p: float | str = "fro", axis: Sequence[int] = [-2, -1], keepdim: bool = False, name: str | None = None
) -> Tensor:
    """A norm of the matrices that two axes span: "fro", "nuc", or that induced by ±1, ±2 or ±inf."""
    axes = [rules.as_axis(each, tensor_argument(x).ndim) for each in _axes(axis)]
    if len(set(axes)) != 2 or len(axes) != 2:
        raise InvalidArgument(f"`axis` must name two different axes, but it is {axis}.")
    if p == "fro":
        return vector_norm(x, 2, axes, keepdim, name)
    if p in ("nuc", 2, -2):
        return scalar(norms.singular_norm(x, p=1 if p == "nuc" else p, axis=axes, keepdim=keepdim, name=name))
    if isinstance(p, str) or abs(p) not in (1, math.inf):
        raise InvalidArgument(f"`p` must be 'fro', 'nuc', ±1, ±2 or ±inf for the norm of a matrix, but it is {p!r}.")
    sums = reduction.sum(unary.abs(x), axis=axes[abs(p) != 1], keepdim=True)
    return scalar((reduction.amax if p > 0 else reduction.amin)(sums, axis=axes, keepdim=keepdim, name=name))


@formerly("x p axis keepdim name", ends_with_name, defaults={"p": "fro"})
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: Axis = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`matrix_norm` over two axes, and otherwise `vector_norm`; by default the Euclidean one.

    Up to release 2.6, a number as `p` always means `vector_norm`. In 3.3, no `p` over two axes is the spectral norm.
    """
    x, axes = cast(tensor_argument(x), dtype), _axes(axis)
    if p is None and len(axes) == 2 and dialect.current.matrix_norms:
        if not dialect.current.is_chosen:
            raise InvalidArgument(
                "Without `p`, the norm over two axes is the Frobenius norm up to Paddle 2.6, and the spectral in 3.3.",
                hint="Pass p='fro' or p=2, or name the script's release: `paddlewheel run --as 2.6` or `--as 3.3`.",
            )
        p = 2
    if p is None or p == "fro":
        return vector_norm(x, 2, axes, keepdim, name, out=out)
    if p == "nuc" or (len(axes) == 2 and dialect.current.matrix_norms):
        return into(matrix_norm(x, p, axes or list(range(x.ndim)), keepdim, name), out)
    return vector_norm(x, p, axes, keepdim, name, out=out)  # type: ignore[arg-type]


def cond(x: Tensor, p: float | str | None = None, name: str | None = None) -> Tensor:
    """The condition number of each matrix in the norm `p`, by default the spectral one."""
    p = 2 if p is None else p
    if p in (2, -2):
        return matrix_norm(x, p, name=name) / matrix_norm(x, -p)  # type: ignore[operator]
    return matrix_norm(x, p, name=name) * matrix_norm(decompositions.inverse(x), p)


def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """The `p`-norm of all of `x - y`."""
    return scalar(norms.dist(*pair(x, y), p=p, name=name))


def cdist(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: str | None = None,
) -> Tensor:
    """The distance from each row of `x` to each row of `y`. `compute_mode` says when a matrix product is used."""
    return norms.cdist(x, y, p=p, compute_mode=compute_mode, name=name)


def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """The distance between each two rows of the matrix `x`, in the order of its upper triangle."""
    return norms.pdist(x, p=p, name=name)


def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Scale down each slice along `axis` whose `p`-norm exceeds `max_norm`."""
    return norms.renorm(x, p=p, axis=rules.as_axis(axis, x.ndim), max_norm=max_norm)


renorm_ = in_place(renorm)
