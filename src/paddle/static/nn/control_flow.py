"""Branches and loops that depend on tensors. In eager mode they are Python's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from paddle._core import dialect
from paddle.static.debugging import Assert, Print
from paddle.static.nn.blocks import ConditionalBlock, Switch, While
from paddle.static.nn.pylayer import static_pylayer
from paddlewheel.control import structured
from paddlewheel.control.structured import Branch
from paddlewheel.core.errors import InvalidArgument, WrongType, of_type
from paddlewheel.ir import Variable as Variable
from paddlewheel.values.tensor import Tensor

__all__ = [
    "Assert",
    "ConditionalBlock",
    "Print",
    "Switch",
    "While",
    "case",
    "cond",
    "static_pylayer",
    "switch_case",
    "while_loop",
]


def _require_callable(function: Any, argument: str) -> None:
    if not callable(function):
        raise WrongType(f"{argument} must be callable, but got {type(function).__name__}.")


def cond(
    pred: Tensor,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
    return_names: Sequence[str] | None = None,
) -> Any:
    """The result of `true_fn()` if the one element of `pred` is true, and otherwise that of `false_fn()`.

    Both must return the same nest of tensors. In a program both are called once, to build their blocks, and only the
    chosen block runs. `return_names` names the results in error messages.
    """
    for function, argument in ((true_fn, "`true_fn`"), (false_fn, "`false_fn`")):
        if function is not None:
            _require_callable(function, argument)
    return structured.cond(pred, true_fn, false_fn, name, return_names, dialect.current.cond_declares_false)


def _pairs(given: Any, argument: str) -> list[tuple[Any, Branch]]:
    for pair in given:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise WrongType(f"Each item of {argument} must be a tuple of two, but got {pair!r}.")
        _require_callable(pair[1], f"Each branch in {argument}")
    if not given:
        raise InvalidArgument(f"{argument} is empty.")
    return list(given)


def case(pred_fn_pairs: Sequence[tuple[Tensor, Branch]], default: Branch | None = None, name: str | None = None) -> Any:
    """Call the function of the first pair whose predicate holds. Without a `default`, the last pair serves as one."""
    of_type(pred_fn_pairs, list | tuple, "a list or tuple", "pred_fn_pairs")
    pairs = _pairs(pred_fn_pairs, "`pred_fn_pairs`")
    for pred, _ in pairs:
        of_type(pred, Tensor, "a tensor", "pred_fn_pairs[i][0]")
    rest = pairs.pop()[1] if default is None else default
    _require_callable(rest, "`default`")
    return structured.first_that_holds(pairs, rest, cond)


def switch_case(
    branch_index: Tensor,
    branch_fns: Mapping[int, Branch] | Sequence[Any],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """Call the function that has the number `branch_index`. Without a `default`, the highest number serves as one.

    `branch_fns` is a dict, a list of (number, function) pairs, or a list of functions, which count from 0.
    """
    if not isinstance(branch_index, Tensor) or not branch_index.dtype.is_integer:
        raise WrongType(f"`branch_index` must be an integer tensor, but got {branch_index!r}.")
    of_type(branch_fns, list | tuple | dict, "a dict, list or tuple", "branch_fns")
    if isinstance(branch_fns, dict):
        branch_fns = list(branch_fns.items())
    pairs = _pairs(list(enumerate(branch_fns)) if all(map(callable, branch_fns)) else branch_fns, "`branch_fns`")
    keys = [key for key, _ in pairs]
    if not all(isinstance(key, int) for key in keys):
        raise WrongType(f"The keys of `branch_fns` must be integers, but they are {keys}.")
    if len(set(keys)) != len(keys):
        raise InvalidArgument(f"The keys of `branch_fns` must be unique, but they are {keys}.")
    return case([(branch_index == key, dict(pairs)[key]) for key in sorted(keys)], default)


def while_loop(
    cond: Callable[..., Tensor],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """Replace `loop_vars` with `body(*loop_vars)` for as long as `cond(*loop_vars)` holds, and return the last ones.

    Each loop variable is a tensor, a tensor array or a nest of them. Gradients flow through the loop.
    """
    _require_callable(cond, "`cond` of while_loop")
    _require_callable(body, "`body` of while_loop")
    of_type(loop_vars, list | tuple, "a list or tuple", "loop_vars")
    if not loop_vars:
        raise InvalidArgument("`loop_vars` of while_loop is empty.")
    return structured.while_loop(cond, body, loop_vars, is_test)
