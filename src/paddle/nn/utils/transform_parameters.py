"""Treating many parameters as one vector."""

from __future__ import annotations

import math
from collections.abc import Iterable

import paddle
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor, overwrite


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """All values, end to end."""
    return paddle.concat([parameter.reshape([-1]) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor], name: str | None = None) -> None:
    """Copy the values of `parameters_to_vector` back."""
    targets = list(parameters)
    sizes = [math.prod(target.shape) for target in targets]
    if vec.shape != [sum(sizes)]:
        raise InvalidArgument(f"The parameters hold {sum(sizes)} values, but `vec` has the shape {vec.shape}.")
    for target, values in zip(targets, vec.detach().split(sizes), strict=True):
        overwrite(target, values.reshape(target.shape).astype(target.dtype))
