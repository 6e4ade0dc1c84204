"""Checking and converting what is fed to a program."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import EOFException, InvalidArgument, WrongType
from paddlewheel.ir import Program, Variable
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.handles import LoDTensor, LoDTensorArray, SelectedRows
from paddlewheel.values.nested import Ragged, TensorArray, map_tensors
from paddlewheel.values.tensor import Tensor


def as_value(variable: Variable, given: Any, device: torch.device, check: bool = True) -> Any:
    """What kernels see of a feed. It may share the caller's memory, which a run never changes."""
    value = _converted(variable, given)
    data = value.data if type(value) is Ragged else value
    if check and variable.need_check_feed and isinstance(data, torch.Tensor):
        _check(variable, data, has_lod=type(value) is Ragged and bool(value.lod))
    return (
        value if device.type == "cpu" and getattr(data, "is_cpu", False) else map_tensors(lambda t: t.to(device), value)
    )


def _converted(variable: Variable, given: Any) -> Any:
    if isinstance(given, np.ndarray):
        try:
            return from_numpy(given)
        except WrongType as error:
            raise WrongType(f"The feed for {variable.name!r} cannot be used. {error}") from None
    if isinstance(given, LoDTensor):
        if given.data is None or not given.has_valid_recursive_sequence_lengths():
            raise InvalidArgument(
                f"The feed for {variable.name!r} must hold data whose rows its LoD covers, "
                f"but its shape is {given.shape()} and its LoD {given.lod()}."
            )
        return given.read()
    if isinstance(given, LoDTensorArray | SelectedRows):
        return given.read()
    if isinstance(given, torch.Tensor | Ragged | TensorArray):
        return given
    if isinstance(given, Tensor) and not isinstance(given, Variable):
        return Ragged(given._torch.detach(), given._lod) if given._lod else given._torch.detach()
    if isinstance(given, list | tuple) and variable.type is Kind.LOD_TENSOR_ARRAY:
        return TensorArray(_converted(variable, item) for item in given)
    if isinstance(given, list | tuple | int | float | complex | np.generic):
        try:
            array = np.array(given, variable.dtype.numpy)
        except (TypeError, ValueError) as error:
            raise WrongType(f"The feed for {variable.name!r} is not an array of numbers: {error}") from None
        return from_numpy(array.reshape(1) if not array.ndim and variable.ndim == 1 else array)
    raise WrongType(f"The feed for {variable.name!r} must be an array or a tensor, but got {type(given).__name__}.")


def _check(variable: Variable, data: torch.Tensor, has_lod: bool) -> None:
    if data.dtype is not variable.dtype.torch:
        found = dtypes.FROM_TORCH[data.dtype].label
        raise InvalidArgument(
            f"The variable {variable.name!r} is declared as {variable.dtype.label}, but was fed {found}.",
            hint=f"Convert the array with .astype({variable.dtype.label!r}).",
        )
    declared, shape = variable.declared_shape, data.shape
    if declared is None or declared == shape:
        return
    # As in Paddle, a feed may lack the last axes: scripts declare labels as [-1, 1] and feed them as a vector.
    # Sequences may have any number of rows: scripts declare their batch size there.
    sizes = list(zip(declared, shape, strict=False))[has_lod:]
    if not 0 < len(shape) <= len(declared) or any(0 <= want != got for want, got in sizes):
        raise InvalidArgument(
            f"The variable {variable.name!r} is declared with shape {list(declared)}, but was fed shape {list(shape)}."
        )


def supplied(program: Program, feed: Mapping[str, Any], shared: bool) -> Mapping[str, Any]:
    """Add what readers and schedules supply. `shared` picks the persistable values, which all places have in common."""
    variables = program.global_block().vars
    for supplier in program.suppliers:
        missing = [variables[name] for name in supplier.names if name not in feed and name in variables]
        if missing and missing[0].persistable == shared:
            feed = {**supplier(), **feed}
    return feed


def supplied_to_places(program: Program, feeds: list[Any]) -> list[Any]:
    """A reader that ends within a step ends the epoch, unless it keeps its last batches for the first few places."""
    common, filled = supplied(program, feeds[0], shared=True), []
    for feed in feeds:
        try:
            filled.append(supplied(program, {**common, **feed}, shared=False))
        except EOFException:
            if not filled or all(getattr(supplier, "drop_last", True) for supplier in program.suppliers):
                raise
            break
    return filled
