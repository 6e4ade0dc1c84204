"""Whether a `fluid` call computes at once or adds to a program, which a script's first calls may not show.

`fluid.layers.zeros` computes at once in 2.x code, and in a 1.x script starts a graph. So such calls are computed and
remembered. If the script then turns out to build the default program, they are made again in that program, and each
tensor that they returned becomes its variable.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from paddlewheel.core import nests, overriding, unique_name
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program, Variable
from paddlewheel.ir.binding import flatten
from paddlewheel.schema import Op
from paddlewheel.values.tensor import Tensor

_MOST_CALLS = 200  # Beyond these a script is taken to be eager, and nothing is kept.
_TOO_MANY = (
    f"The script made more than {_MOST_CALLS} calls before it declared any data, so they were computed at once. "
    "If it is for Paddle 1.x, use `paddlewheel run --as 1.8`, or set PADDLEWHEEL_AS=1.8."
)


def _tensors(*values: Any) -> list[Tensor]:
    return [leaf for leaf in nests.flatten(list(values)) if isinstance(leaf, Tensor)]


def _results(calls: list[Any]) -> list[Tensor]:
    return _tensors([call[-1] for call in calls])


class _Opening:
    def __init__(self, program: Program | None) -> None:
        self.program, self.names = program, unique_name.current().clone()
        self.thread = threading.get_ident()
        self.calls: list[tuple[Callable[..., Any], Any, Any, Any]] = []
        self.room = _MOST_CALLS
        self.busy = False

    @property
    def listens(self) -> bool:
        return not self.busy and self.thread == threading.get_ident()

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any], is_op: bool) -> Any:
        """A call is remembered if it takes only remembered tensors, or some of them and constants."""
        self.room -= 1
        with overriding.attribute(self, "busy", True):
            result = function(*args, **keywords)
        given = _tensors(args, keywords)
        others = [each for each in given if "_remembered" not in vars(each)]
        follows = len(others) < len(given) or not (given or is_op)
        if follows and _tensors(result) and all(each.stop_gradient for each in others):
            self.calls.append((function, args, keywords, result))
            for tensor in _tensors(result):
                vars(tensor)["_remembered"] = True  # Indexing then goes through ops.
            mode.follow_with(_follow)
        if self.room < 0:
            # Operators are no longer followed, so any eager tensor may stem from one of the results.
            vars(self.program)["_left_out"] = _TOO_MANY
            for tensor in _results(self.close()):
                vars(tensor)["_left_out"] = _TOO_MANY
        return result

    def close(self) -> list[Any]:
        mode.follow_with(None)
        calls, self.calls = self.calls, []
        for tensor in _results(calls):
            vars(tensor).pop("_remembered", None)
        return calls


_current = _Opening(None)


def guess_mode(*arguments: Any) -> None:
    """Leave eager mode if a call with these arguments belongs to a 1.x graph, whose scripts never asked for that."""
    if not (mode.is_static() or mode.in_dygraph_guard()):
        tensor = next((each for each in flatten(arguments) if isinstance(each, Tensor)), None)
        if mode.in_program_guard() if tensor is None else isinstance(tensor, Variable):
            enter_graph()


def require_graph() -> None:
    """For a call that has no eager form. A captured function must give the shapes that it gives eagerly."""
    if not mode.is_capturing():
        enter_graph()


def choose_mode(*arguments: Any) -> Program | None:
    """What a `fluid` function does first. Gives the program to which it adds, or None if it computes at once."""
    require_graph() if mode.is_static() else guess_mode(*arguments)
    return mode.main_program() if mode.is_static() else None


def call(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Call a function of `fluid.layers`. In a program it computes as if `fluid` had begun that, and hides no size."""
    if mode.in_dygraph_guard() and not mode.is_static():
        return function(*args, **keywords)
    program = choose_mode(*args, *keywords.values())
    if program is not None and (own := program.dialect).is_fluid:
        fluids = own.for_fluid()
        showing = replace(fluids, unknown_sizes=False) if fluids.unknown_sizes else fluids
        with overriding.attribute(program, "dialect", showing):
            return function(*args, **keywords)
    if program is not None:
        return function(*args, **keywords)
    result = _compute(function, args, keywords)
    for each in flatten([result]):
        if type(each) is Tensor:
            each._from_fluid = True
    return result


def _compute(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Make an eager call of a `fluid` function, and remember it while the script may be one of 1.x."""
    global _current
    if _current.program is not mode.main_program():
        _current.close()
        _current = _Opening(mode.main_program())
    if not _current.listens:
        return function(*args, **keywords)
    if _current.room >= 0:
        return _current.call(function, args, keywords, is_op=False)
    result = function(*args, **keywords)
    for tensor in _tensors(result):
        vars(tensor)["_left_out"] = _TOO_MANY
    return result


def _follow(proceed: Callable[..., Any], op: Op, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
    """Operators and methods of remembered tensors are remembered too, such as the division in `1 / step`."""
    if not _current.calls or _current.thread != threading.get_ident():  # Another thread has ended the opening.
        mode.follow_with(None)
    elif _current.program is not mode.PROCESS.main and not mode.in_program_guard():
        _current.close()
    elif _current.listens and not mode.is_static():
        return _current.call(proceed, (op, inputs, attrs), {}, is_op=True)
    return proceed(op, inputs, attrs)


def enter_graph() -> Program:
    """What a call does that only a 1.x graph can make: switch to static mode, and bring the remembered calls along."""
    asked_for = mode.is_static() and not mode.main_program().dialect.is_fluid
    program = mode.enter_legacy_graph()
    if _current.program is program and _current.calls:
        calls = _current.close()
        if not asked_for:
            _replay(calls)
    return program


def _replay(calls: list[Any]) -> None:
    with unique_name.guard(_current.names):
        for function, args, keywords, result in calls:
            for tensor, variable in zip(_tensors(result), _tensors(function(*args, **keywords)), strict=True):
                _become(tensor, variable)
    for key, count in _current.names.ids.items():
        unique_name.current().ids[key] = max(unique_name.current().ids[key], count)


def _become(tensor: Tensor, variable: Any) -> None:
    """Scripts hold the tensor, so the object itself takes the variable's place in the program."""
    if tensor is not variable and isinstance(variable, Variable):
        stopped = tensor.stop_gradient
        tensor.__class__, tensor.__dict__ = type(variable), variable.__dict__
        variable.block.vars[variable.name] = tensor  # type: ignore[assignment]
        if stopped == variable.is_parameter:  # A frozen parameter, or an input that needs gradients.
            tensor.stop_gradient = stopped


def before_run(program: Program) -> None:
    """A script that runs a default program has shown that its first calls belong to it."""
    defaults = mode.main_program(), mode.startup_program()
    if _current.calls and _current.program is defaults[0] and program in defaults and not mode.is_static():
        enter_graph()
