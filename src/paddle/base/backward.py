"""Gradients of a program."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from paddle._core import checks
from paddlewheel import autodiff
from paddlewheel.core.errors import WrongType, of_type
from paddlewheel.dispatch import mode
from paddlewheel.ir import Block, Program, Variable

hooks: list[Callable[[Block], None]] = []
"""Each is called with a block once `append_backward` has given it gradients."""


def _names(given: Any, what: str) -> list[str]:
    if not isinstance(given, list | tuple | set) or not all(isinstance(item, Variable | str) for item in given):
        raise WrongType(f"`{what}` must be a list or set of variables or their names, but got {given!r}.")
    return [item if isinstance(item, str) else item.name for item in given]


def checkpointed(block: Block, checkpoints: Sequence[Variable | str]) -> contextlib.AbstractContextManager[None]:
    """Gradients that are added meanwhile keep these variables, and compute again what lies between them."""
    return autodiff.keeping_only([block.var_recursive(name).name for name in _names(checkpoints, "checkpoints")])


def append_backward(
    loss: Variable,
    parameter_list: Iterable[Variable | str] | None = None,
    no_grad_set: Iterable[Variable | str] | None = None,
    callbacks: Sequence[Any] | None = None,
    checkpoints: Sequence[Variable] | None = None,
    distop_context: Any = None,
) -> list[tuple[Variable, Variable]]:
    """Add the gradient of `loss` to its program, and return each parameter that has one with its `name@GRAD`.

    A loss with several elements counts as their sum. Each callback is called with the block and a dict that holds the
    new operation. What lies between `checkpoints` is not kept for the gradients, but computed again.
    """
    checks.require(checks.VARIABLE, loss, "loss", "append_backward")
    of_type(callbacks, list | tuple | None, "a list", "callbacks")
    block = loss.block
    parameters = None if parameter_list is None else map(block.var_recursive, _names(parameter_list, "parameter_list"))
    before = len(block.operations)
    stopped = () if no_grad_set is None else _names(no_grad_set, "no_grad_set")
    with checkpointed(block, checkpoints) if checkpoints else contextlib.nullcontext():
        pairs = autodiff.append_backward(loss, parameters, stopped)
    for operation in block.operations[before:]:
        for callback in callbacks or ():
            callback(block=block, context={"__current_op_desc__": operation})
    for hook in hooks:
        hook(block)
    return pairs


def join_earlier_gradients(loss: Variable, start: int, params: set[str]) -> None:
    """Where optimizers share out the parameters of one loss, move the operations from `start` before their updates.

    Each then gets the derivative of that loss, as in eager mode.
    """
    operations = loss.block.operations
    last, taken = vars(loss).get("_differentiated", (None, set()))
    place = next((index + 1 for index, each in enumerate(operations[:start]) if each is last), None)
    vars(loss)["_differentiated"] = operations[-1], taken | params
    if place is not None and taken.isdisjoint(params):
        operations[place:] = [*operations[start:], *operations[place:start]]


def gradients(targets: Any, inputs: Any, target_gradients: Any = None, no_grad_set: Any = None) -> list[Any]:
    """Add the gradients of `targets` for `inputs` to their program. They can be differentiated again."""
    seeds = target_gradients if isinstance(target_gradients, list | tuple | None) else [target_gradients]
    checks.variables([seed for seed in seeds or () if seed is not None], "target_gradients")
    stopped = () if no_grad_set is None else _names(no_grad_set, "no_grad_set")
    return autodiff.gradients(checks.variables(targets, "targets"), checks.variables(inputs, "inputs"), seeds, stopped)


calc_gradient = gradients


def gradients_with_optimizer(
    program: Program, optimizer: Any, inputs: list[Variable] | None = None, outputs: list[Variable] | None = None
) -> tuple[Any, list[tuple[Variable, Variable]]]:
    """Add gradients and updates to a program. By default they run from what nothing reads to what nothing writes."""
    block = program.global_block()
    read = dict.fromkeys(name for operation in block.operations for name in operation.reads())
    written = dict.fromkeys(name for operation in block.operations for name in operation.writes())
    inputs = inputs or [block.var(name) for name in read if name not in written]
    outputs = outputs or [each for name in written if name not in read and (each := block.var(name)).shape != (0,)]
    with mode.building(program):
        found = zip(inputs, gradients(outputs, inputs), strict=True)
        pairs = [(each, grad) for each, grad in found if each.is_parameter and grad is not None]
        return optimizer.apply_gradients(pairs), pairs
