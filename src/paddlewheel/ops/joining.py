"""Joining tensors and taking them apart."""

from __future__ import annotations

import functools

import torch

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import agreed, as_axis, with_size
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, Dynamic, Legacy, Spec

AXIS = Dynamic("axis", tensor="AxisTensor")


@op(legacy=Legacy("concat", axis=AXIS))
def concat(x: list[torch.Tensor], *, axis: int = 0) -> torch.Tensor:
    return torch.cat(x, axis)


def _common_shape(x: list[Spec], free: int | None = None) -> tuple[int, ...]:
    if len({each.ndim for each in x}) != 1:
        raise InvalidArgument(f"Expected tensors of one rank, but their shapes are {[list(e.shape) for e in x]}.")
    columns = enumerate(zip(*(each.shape for each in x), strict=True))
    return tuple(
        sum(column, 0) if axis == free and UNKNOWN not in column else UNKNOWN if axis == free
        else functools.reduce(lambda a, b: agreed(a, b, f"The sizes of axis {axis}"), column)
        for axis, column in columns
    )  # fmt: skip


@concat.infer
def _(x: list[Spec], *, axis: int) -> Spec:
    x = [each for each in x if each.shape != (0,)] or x
    if axis is UNKNOWN:
        return x[0].shaped(x[0].shape)
    return x[0].shaped(_common_shape(x, as_axis(axis, x[0].ndim)))


@concat.gradient
def _(x_shape: list[torch.Size], out_grad: torch.Tensor, *, axis: int) -> list[torch.Tensor]:
    sizes = [shape[axis] if len(shape) == out_grad.ndim else 0 for shape in x_shape]
    return [part.reshape(shape) for part, shape in zip(out_grad.split(sizes, axis), x_shape, strict=True)]


def _section_sizes(size: int, num: int, sections: tuple[int, ...]) -> list[int]:
    if not sections:
        if num <= 0 or (size is not UNKNOWN and size % num):
            raise InvalidArgument(f"An axis of size {size} cannot be split into {num} equal parts.")
        return [size // num] * num
    if size is UNKNOWN or any(each is UNKNOWN for each in sections):
        return list(sections)
    rest = size - sum(each for each in sections if each != -1)
    if sections.count(-1) > 1 or rest < 0 or (rest and -1 not in sections):
        raise InvalidArgument(f"The sections {list(sections)} must add up to {size}, with at most one -1 for the rest.")
    return [rest if each == -1 else each for each in sections]


@op(legacy=Legacy("split", axis=AXIS, sections=Dynamic("sections", items="SectionsTensorList")), aliasing=MAY_ALIAS)
def split(x: torch.Tensor, *, num: int = 0, sections: tuple[int, ...] = (), axis: int = 0) -> list[torch.Tensor]:
    return list(x.split(_section_sizes(x.shape[axis], num, sections), axis))


@split.infer
def _(x: Spec, *, num: int, sections: tuple[int, ...], axis: int) -> list[Spec]:
    size = UNKNOWN if axis is UNKNOWN else x.shape[as_axis(axis, x.ndim)]
    return [x.shaped(with_size(x.shape, axis, each)) for each in _section_sizes(size, num, sections)]
