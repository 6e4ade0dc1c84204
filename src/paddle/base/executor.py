"""The executor, as scripts see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from paddle._core import dialect
from paddle.base import trainer
from paddle.base.compiler import CompiledProgram
from paddle.base.trainer import FetchHandler as FetchHandler
from paddle.framework import flags
from paddlewheel.core import places
from paddlewheel.core.errors import (
    InvalidArgument,
    NotFound,
    PreconditionNotMet,
    WrongType,
    of_type,
)
from paddlewheel.dispatch import eager, mode, replay
from paddlewheel.ir import Operation, Program, Variable
from paddlewheel.runtime import batches, feeding
from paddlewheel.runtime.runner import Runner
from paddlewheel.runtime.scope import Scope, global_scope, scope_guard, switch_scope
from paddlewheel.transforms import pruning
from paddlewheel.values.convert import OneElement, to_numpy
from paddlewheel.values.handles import handle_of
from paddlewheel.values.nested import Ragged, Rows, TensorArray
from paddlewheel.values.tensor import Tensor

__all__ = ["Executor", "global_scope", "scope_guard"]

_switch_scope = switch_scope


def as_array(value: Any, is_fluid: bool) -> Any:
    if isinstance(value, TensorArray):
        return [as_array(item, is_fluid) for item in value]
    if value is None:
        return None
    array = to_numpy(value.data if isinstance(value, Ragged | Rows) else value, copy=False)
    is_number = array.size == 1 and (is_fluid or dialect.current.arrays_as_numbers)
    return array.view(OneElement) if is_number else array


def as_numpy(tensor: Any, copy: bool = False) -> Any:
    """The array in a tensor handle, or a list of them for a list. It is always a copy."""
    if isinstance(tensor, list):
        return [as_numpy(each) for each in tensor]
    if tensor.lod():
        raise PreconditionNotMet("This tensor has a LoD, which an array would lose.", "Use np.array(tensor) anyway.")
    return np.array(tensor)


def _fetch_var(name: str, scope: Scope | None = None, return_numpy: bool = True) -> Any:
    slot = (scope or global_scope()).find_var(name)
    if slot is None:
        raise NotFound(f"The scope has no variable named {name!r}.", "Only persistable variables outlive a run.")
    return as_numpy(slot.get_tensor()) if return_numpy else slot.get_tensor()


def _requests(fetch_list: Any) -> tuple[list[Any], list[Operation]]:
    """The names or eager tensors to fetch, and the updates to run. What `minimize` returned stands for its updates."""
    if isinstance(fetch_list, str | Tensor):
        return [fetch_list.name if isinstance(fetch_list, Variable) else fetch_list], []
    if isinstance(fetch_list, Operation):
        return [], [fetch_list]
    of_type(fetch_list, list | tuple | None, "a list of variables or their names", "fetch_list")
    names, updates = [], []
    for item in fetch_list or ():
        inner = _requests(item[0] if isinstance(item, tuple) and item and isinstance(item[0], list) else item)
        names += inner[0]
        updates += inner[1]
    return names, updates


class Executor:
    """Runs programs on `place`, or on the current device. Each is compiled once for each set of feeds and fetches."""

    # Each is called with the executor, the program and the scope before a run. Automatic checkpoints use this.
    run_hooks: list[Callable[[Executor, Program, Scope], None]] = []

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
        """Run `program` once and return what `fetch_list` names. A parameter is fetched after the step's update.

        With `use_prune`, or with the result of `minimize` in `fetch_list`, a fed variable is not computed and only the
        named updates run. The names of feed and fetch holders and `use_program_cache` make no difference.
        """
        if self._closed:
            raise PreconditionNotMet("This executor has been closed.")
        compiled = program if isinstance(program, CompiledProgram) else None
        program = compiled._program if compiled else mode.main_program() if program is None else program
        of_type(program, Program, "a Program or a CompiledProgram", "program")
        feeds: list[Any] = list(feed) if isinstance(feed, list | tuple) and feed else [feed or {}]
        if not all(isinstance(each, Mapping) for each in feeds):
            raise WrongType(f"`feed` must be a dict, or a list with one for each place, but got {type(feed).__name__}.")
        scope = compiled._scope_for(scope) if compiled else scope or global_scope()
        replay.before_run(program)
        for hook in self.run_hooks:
            hook(self, program, scope)
        wanted, updates = _requests(fetch_list)
        names = [each for each in wanted if isinstance(each, str)]
        if use_prune or updates:
            program = pruning.for_run(program, feeds[0], names, updates)

        def result(value: Any) -> Any:
            return as_array(value, program.dialect.is_fluid) if return_numpy else handle_of(value)

        def in_order(fetched: Iterable[Any]) -> list[Any]:
            """What a script computed from constants before it switched modes is an eager tensor, and its own value."""
            values = iter(fetched)
            return [next(values) if isinstance(each, str) else result(eager.unwrap(each)) for each in wanted]

        if compiled is not None and compiled._is_data_parallel:
            feeds = compiled._share_out(program, feeds, is_list=isinstance(feed, list | tuple))
            feeds = feeding.supplied_to_places(program, feeds)
            options = compiled._options(len(feeds))
            columns = self._runner.run_on_places(program, feeds, names, scope, flags.checked(options) or options)
            if not return_merged:
                return in_order([result(value) for value in column] for column in columns)
            return in_order(result(batches.merge(name, column)) for name, column in zip(names, columns, strict=True))
        if len(feeds) > 1:
            raise InvalidArgument(f"A program that is not data parallel takes one feed, but got {len(feeds)}.")
        if program.suppliers:
            given = feeding.supplied(program, feeding.supplied(program, feeds[0], True), False)
        else:
            given = feeds[0]
        chosen = flags.checked(compiled._options(1) if compiled else None)
        return in_order(map(result, self._runner.run(program, given, names, scope, chosen)))

    def train_from_dataset(
        self,
        program: Any = None,
        dataset: Any = None,
        scope: Scope | None = None,
        thread: int = 0,
        debug: bool = False,
        fetch_list: Any = None,
        fetch_info: Any = None,
        print_period: int = 100,
        fetch_handler: Any = None,
    ) -> None:
        """Run `program` on each batch of a file dataset, which `thread` threads read.

        `fetch_list` is printed every `print_period` batches, under the labels of `fetch_info`. `debug` prints how much
        of the time was the program's. Ranks that train together share the files out, and take equally many steps.
        """
        fetches, labels = list(fetch_list or ()), list(fetch_info or ())
        trainer.run(self, program, dataset, scope, thread, debug, fetches, labels, print_period, fetch_handler)

    # As in Paddle on one machine, the program runs as it is: one that has an optimizer goes on training.
    infer_from_dataset = train_from_dataset
