"""The executor, as scripts see it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from paddlewheel.core import places
from paddlewheel.core.errors import PreconditionNotMet, WrongType
from paddlewheel.dispatch import mode
from paddlewheel.ir import Operation, Program, Variable
from paddlewheel.runtime.runner import Runner
from paddlewheel.runtime.scope import Scope, global_scope, scope_guard
from paddlewheel.values.convert import to_numpy
from paddlewheel.values.handles import handle_of
from paddlewheel.values.nested import Ragged, Rows, TensorArray

__all__ = ["Executor", "global_scope", "scope_guard"]


class OneElement(np.ndarray[Any, Any]):
    """An array of one element that also serves as a number, as all did before NumPy 2.4."""

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __format__(self, format_spec: str) -> str:
        return format(self.item(), format_spec) if format_spec and self.size == 1 else str(self)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if not plain.ndim else plain.view(OneElement) if plain.size == 1 else plain


def as_array(value: Any, legacy: bool) -> Any:
    if isinstance(value, TensorArray):
        return [as_array(item, legacy) for item in value]
    if value is None:
        return None
    array = to_numpy(value.data if isinstance(value, Ragged | Rows) else value, copy=False)
    return array.view(OneElement) if legacy and array.size == 1 and array.ndim else array


def fetch_names(fetch_list: Any) -> list[str]:
    """The names to fetch. Operations are left out: they run anyway, and have no value."""
    if isinstance(fetch_list, str | Variable):
        return [fetch_list if isinstance(fetch_list, str) else fetch_list.name]
    if isinstance(fetch_list, list | tuple):
        return [name for item in fetch_list for name in fetch_names(item)]
    if fetch_list is None or isinstance(fetch_list, Operation):
        return []
    raise WrongType(f"`fetch_list` takes variables or their names, but got {type(fetch_list).__name__}.")


class Executor:
    """Runs programs on `place`, or on the current device. Each is compiled once for each set of feeds and fetches."""

    def __init__(self, place: Any = None) -> None:
        self.place = places.as_place(place)
        self._runner = Runner(self.place)
        self._closed = False

    def close(self) -> None:
        self._closed = True

    def run(
        self,
        program: Any = None,
        feed: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
        return_merged: bool = True,
    ) -> list[Any]:
        """Run `program` once and return what `fetch_list` names. A parameter is fetched after the step's update."""
        if self._closed:
            raise PreconditionNotMet("This executor has been closed.")
        program = mode.main_program() if program is None else program
        if not isinstance(program, Program):
            raise WrongType(f"An executor runs a Program, but got {type(program).__name__}.")
        given: Any = feed or {}
        for supplier in program.suppliers:
            if any(name not in given and name in program.global_block().vars for name in supplier.names):
                given = {**supplier(), **given}
        values = self._runner.run(program, given, fetch_names(fetch_list), scope or global_scope())
        return [as_array(value, program.is_legacy) if return_numpy else handle_of(value) for value in values]
