"""The first calls of a script, which may not show which generation it belongs to.

`fluid.layers.zeros` computes at once in 2.x code, and in a 1.x script starts a graph. So such calls are computed and
remembered. If the script then turns out to build the default program, they are made again in that program, and each
tensor that they returned becomes its variable.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.base.executor import Executor
from paddlewheel.core import nests, unique_name
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program, Variable
from paddlewheel.values.tensor import Tensor

_MOST_CALLS = 200  # Beyond these a script is taken to be eager, and nothing is kept.


def _tensors(*values: Any) -> list[Tensor]:
    return [leaf for leaf in nests.flatten(list(values)) if isinstance(leaf, Tensor)]


class _Opening:
    def __init__(self, program: Program | None) -> None:
        self.program, self.names = program, unique_name.generator.clone()
        self.calls: list[tuple[Callable[..., Any], Any, Any, Any]] = []
        self.made: set[int] = set()
        self.room = _MOST_CALLS
        self.busy = False


_current = _Opening(None)


def compute(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Make an eager call, and remember it if it depends on nothing but remembered ones."""
    global _current
    if _current.program is not mode.main_program():
        _current = _Opening(mode.main_program())
    opening = _current
    if opening.busy or opening.room < 0:
        return function(*args, **keywords)
    opening.room -= 1
    opening.busy = True
    try:
        result = function(*args, **keywords)
    finally:
        opening.busy = False
    if opening.room < 0:
        opening.calls.clear()
    elif _tensors(result) and opening.made.issuperset(map(id, _tensors(args, keywords))):
        opening.calls.append((function, args, keywords, result))
        opening.made.update(map(id, _tensors(result)))
    return result


def enter_graph() -> Program:
    """What a call does that only a 1.x graph can make: switch to static mode, and bring the remembered calls along."""
    asked_for = mode.is_static() and not mode.main_program().is_legacy
    program = mode.enter_legacy_graph()
    if _current.program is program and _current.calls:
        calls, _current.calls = _current.calls, []
        if not asked_for:
            _replay(calls)
    return program


def _replay(calls: list[Any]) -> None:
    with unique_name.guard(_current.names):
        for function, args, keywords, result in calls:
            for tensor, variable in zip(_tensors(result), _tensors(function(*args, **keywords)), strict=True):
                _become(tensor, variable)
    for key, count in _current.names.ids.items():
        unique_name.generator.ids[key] = max(unique_name.generator.ids[key], count)


def _become(tensor: Tensor, variable: Any) -> None:
    """Scripts hold the tensor, so the object itself takes the variable's place in the program."""
    if tensor is not variable and isinstance(variable, Variable):
        stopped = tensor.stop_gradient
        tensor.__class__, tensor.__dict__ = type(variable), variable.__dict__
        variable.block.vars[variable.name] = tensor  # type: ignore[assignment]
        if stopped == variable.is_parameter:  # A frozen parameter, or an input that needs gradients.
            tensor.stop_gradient = stopped


def _before_run(executor: Executor, program: Program, scope: Any) -> None:
    defaults = mode.main_program(), mode.startup_program()
    if _current.calls and _current.program is defaults[0] and program in defaults and not mode.is_static():
        enter_graph()


Executor.run_hooks.append(_before_run)
