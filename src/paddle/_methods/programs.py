"""The methods through which programs and variables reach their stored values and their serialized form."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from paddle._core.checks import one_of
from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument, NotFound, WrongType, of_type
from paddlewheel.dispatch.mode import is_capturing
from paddlewheel.formats.source import Source
from paddlewheel.ir import Program, Variable
from paddlewheel.ops.nn import pool
from paddlewheel.runtime.scope import Scope, global_scope
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.tensor import Tensor


def _scope(scope: Any) -> Scope:
    return of_type(scope, Scope | None, "a Scope or None", "scope") or global_scope()


def get_value(self: Variable, scope: Scope | None = None) -> LoDTensor:
    """The live handle of this variable's value in `scope`."""
    slot = _scope(scope).find_var(self.name)
    if slot is None:
        raise NotFound(f"The variable {self.name!r} is not in the scope.", hint="Run the startup program first.")
    return slot.get_tensor()


def _as_array(variable: Variable, value: Any) -> np.ndarray[Any, Any]:
    of_type(value, np.ndarray | np.generic | LoDTensor | Tensor, "given an array or a tensor", variable.name)
    array, shape = np.asarray(value), tuple(variable.shape)
    if {array.shape, shape} == {(), (1,)}:
        array = array.reshape(shape)
    if array.ndim != len(shape) or any(size not in (-1, got) for size, got in zip(shape, array.shape, strict=True)):
        raise InvalidArgument(f"{variable.name!r} has the shape {list(shape)}, but the value has {list(array.shape)}.")
    if dtypes.as_dtype(array.dtype) is not variable.dtype:
        if array.dtype.kind != "f" or variable.dtype.numpy.kind != "f":
            raise InvalidArgument(f"{variable.name!r} has the type {variable.dtype}, but the value has {array.dtype}.")
        array = array.astype(variable.dtype.numpy)
    return array


def set_value(self: Variable, value: Any, scope: Scope | None = None) -> None:
    """Replace this variable's value in `scope` with a copy of `value`."""
    chosen, array = _scope(scope), _as_array(self, value)
    handle = get_value(self, chosen)
    handle.set(array, handle._place() if handle._is_initialized() else places.as_place(None))


def __bool__(self: Variable) -> bool:
    """Before PIR every variable is true, and scripts write `if mask:` for `if mask is not None:`.

    A function of ours that asks was given a variable where it needs a number, so for it this stays an error.
    """
    asker = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
    if self.block.program.is_pir or is_capturing() or asker in ("paddle", "paddlewheel"):
        return Tensor.__bool__(self)  # It raises.
    if self.dtype is dtypes.bool_ and set(self.shape) <= {1}:
        warnings.warn(f"{self.name!r} counts as true whatever it will hold. To branch on it, use cond.", stacklevel=2)
    return True


def state_dict(self: Program, mode: str = "all", scope: Scope | None = None) -> dict[str, LoDTensor]:
    """Live handles by name: of the parameters ("param"), of the optimizer's and other state ("opt"), or of "all"."""
    chosen = _scope(scope)
    of_type(mode, str, "a string", "mode")
    one_of(mode, ("param", "opt", "all"), "mode")
    return {
        variable.name: get_value(variable, chosen)
        for variable in self.list_vars()
        if variable.persistable and variable.type is dtypes.Kind.LOD_TENSOR
        if mode == "all" or variable.is_parameter == (mode == "param")
    }


def set_state_dict(self: Program, state_dict: Mapping[str, Any], scope: Scope | None = None) -> None:
    """Set variables by name. An entry that fits no variable is skipped with a warning."""
    from paddlewheel.formats import migration  # Protobuf is slow to import.

    of_type(state_dict, dict, "a dict", "state_dict")
    chosen = _scope(scope)
    variables = {variable.name: variable for variable in self.list_vars() if variable.persistable}
    entries = dict(migration.state_by_present_names(state_dict, self))
    internal_names = entries.pop("StructuredToParameterName@@", {})
    for key, value in entries.items():
        name = internal_names.get(key, key)
        try:
            if name not in variables:
                raise NotFound("The program has no persistable variable of that name.")
            (chosen.find_var(name) or chosen.var(name)).get_tensor().set(_as_array(variables[name], value))
        except (InvalidArgument, WrongType) as error:
            warnings.warn(f"Skipped {key!r}. {error}", stacklevel=2)


def in_step(self: Any) -> None:
    """There is no second copy of a program to bring up to date."""


def serialize_to_string(self: Program) -> bytes:
    """The program as a ProgramDesc message."""
    from paddlewheel.formats import program_desc  # Protobuf is slow to import.

    # Without our seal, the bytes of a legacy program would be read as those of 1.x, which averages differently.
    return program_desc.dumps(self, sealed=any(True for _ in pool.overhanging_averages(self)))


def parse_from_string(binary_str: bytes) -> Program:
    """The program that these bytes hold, as a ProgramDesc message or as PIR in JSON."""
    from paddlewheel.formats import graphs

    of_type(binary_str, bytes | bytearray | memoryview, "bytes", "binary_str")
    return graphs.read(Source.of(binary_str, "the program in memory"))[0]
