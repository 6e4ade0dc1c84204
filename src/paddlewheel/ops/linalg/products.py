"""Tensor products and contractions, and diagonals."""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Sequence

import torch

from paddlewheel.core.errors import BadShape, InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.linalg.matmul import mv
from paddlewheel.ops.rules import as_axis, broadcast_shapes, probing, promoted
from paddlewheel.schema import HALF, MAY_ALIAS, UNKNOWN, VIEW, Legacy, Pir, Spec


@op(legacy="kron", pir=True)
def kron(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.kron(x.contiguous(), y.contiguous())


@kron.infer
def _(x: Spec, y: Spec) -> Spec:
    first, second = ((1,) * (max(x.ndim, y.ndim) - each.ndim) + each.shape for each in (x, y))
    return Spec(tuple(UNKNOWN if -1 in (a, b) else a * b for a, b in zip(first, second, strict=True)), promoted(x, y))


_FIRST_OF_THREE = 9


@op(legacy=Legacy("cross", axis="dim"), pir=True, infer=lambda x, y: x.shaped(broadcast_shapes(x.shape, y.shape)))
def cross(x: torch.Tensor, y: torch.Tensor, *, axis: int = _FIRST_OF_THREE) -> torch.Tensor:
    if axis == _FIRST_OF_THREE:
        if 3 not in x.shape:
            raise InvalidArgument(f"A cross product needs an axis of size 3, but the shape is {list(x.shape)}.")
        axis = x.shape.index(3)
    return torch.linalg.cross(x, y, dim=axis)


def _diagonal_spec(x: Spec, *, offset: int, axis1: int, axis2: int) -> Spec:
    first, second = as_axis(axis1, x.ndim), as_axis(axis2, x.ndim)
    if first == second:
        raise BadShape(f"A diagonal needs two different axes, but {axis1} and {axis2} are the same.")
    rows, columns = x.shape[first], x.shape[second]
    length = UNKNOWN if UNKNOWN in (rows, columns) else max(0, min(rows + min(offset, 0), columns - max(offset, 0)))
    return x.shaped((*(size for axis, size in enumerate(x.shape) if axis not in (first, second)), length))


@op(legacy=Legacy("diagonal", x="Input"), pir=True, infer=_diagonal_spec, aliasing=VIEW)
def diagonal(x: torch.Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> torch.Tensor:
    return torch.diagonal(x, offset, axis1, axis2)


def _read_old_axes(attrs: dict[str, int]) -> None:
    attrs.update({new: attrs[old] for old, new in (("dim1", "axis1"), ("dim2", "axis2")) if old in attrs})


@op(
    legacy=Legacy("trace", x="Input", read=_read_old_axes),
    pir=True,
    infer=lambda x, **axes: x.shaped(_diagonal_spec(x, **axes).shape[:-1]),
)
def trace(x: torch.Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> torch.Tensor:
    return torch.diagonal(x, offset, axis1, axis2).sum(-1, dtype=x.dtype)


def einsum_labels(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """One letter for each axis of each operand and of the result, with the ellipsis and the result spelled out."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise BadShape(f"The equation {equation!r} has {len(terms)} operands, but {len(ranks)} were given.")
    for term in (*terms, right):
        if set(term.replace("...", "", 1)) - set(string.ascii_letters):
            raise BadShape(f"{term!r} in the equation {equation!r} must be letters and at most one ellipsis.")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    for term, rank, count in zip(terms, ranks, hidden, strict=True):
        if count < 0 or (count and "..." not in term):
            raise BadShape(f"{term!r} in the equation {equation!r} does not fit an operand with {rank} axes.")
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(hidden)]
    if not arrow:
        right = "..." + "".join(sorted(k for k, count in Counter(left).items() if count == 1 and k.isalpha()))
    result = right.replace("...", spare)
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, hidden, strict=True)]
    if len(set(result)) != len(result) or set(result) - set("".join(terms)):
        raise BadShape(f"Each label of the result of {equation!r} must occur once there, and in some operand.")
    return terms, result


@op(
    legacy=Legacy("einsum", unused=["InnerCache", "XShape"]),
    pir=Pir(results="Out InnerCache* XShape*"),
    onnx=lambda g, operands, *, equation: g.Einsum(*operands, equation=equation),
    aliasing=MAY_ALIAS,
    precision=HALF,
)
def einsum(operands: list[torch.Tensor], *, equation: str) -> torch.Tensor:
    return torch.einsum(equation, *operands).to(operands[0].dtype)


@einsum.infer
def _(operands: list[Spec], *, equation: str) -> Spec:
    terms, result = einsum_labels(equation, [each.ndim for each in operands])
    sizes: dict[str, tuple[int, ...]] = {}
    for term, operand in zip(terms, operands, strict=True):
        for label, size in zip(term, operand.shape, strict=True):
            sizes[label] = broadcast_shapes(sizes.get(label, ()), (size,))
    return operands[0].shaped(sizes[label][0] for label in result)


def _columns(x: Spec | torch.Tensor, n: int | None) -> int:
    if x.ndim != 1 or (n or 0) < 0:
        raise InvalidArgument(f"Expected a vector and a count of columns, but got the shape {list(x.shape)} and {n}.")
    return x.shape[0] if n is None else n


@op(infer=lambda x, *, n: x.shaped((*x.shape[:1], _columns(x, n))))
def vander(x: torch.Tensor, *, n: int | None = None, increasing: bool = False) -> torch.Tensor:
    columns = _columns(x, n)
    factors = torch.cat([torch.ones_like(x)[:, None], x[:, None].expand(-1, max(columns - 1, 0))], 1)
    powers = factors.cumprod(1, dtype=x.dtype)[:, :columns]
    return powers if increasing else powers.flip(1)


@op(lod=False)
def combinations(x: torch.Tensor, *, r: int = 2, with_replacement: bool = False) -> torch.Tensor:
    return torch.combinations(x, r, with_replacement)


@op(aliasing=MAY_ALIAS, lod=False)
def cartesian_prod(x: list[torch.Tensor]) -> torch.Tensor:
    return torch.cartesian_prod(*x)


for _each in (mv, combinations, cartesian_prod):
    probing(_each)
