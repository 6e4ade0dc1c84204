"""Branches and loops that are given as functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paddlewheel.control import blocks
from paddlewheel.control.arrays import is_array
from paddlewheel.core import dtypes, nests
from paddlewheel.core.errors import InvalidArgument, WrongType, of_type
from paddlewheel.dispatch import building, mode
from paddlewheel.ir import Variable
from paddlewheel.ops.control import flow
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import elementwise, unary
from paddlewheel.schema import UNKNOWN, Spec
from paddlewheel.values.tensor import Tensor

Branch = Callable[[], Any]
_NUMBERS = (bool, int, float, np.number, np.bool_)
_LONGEST_CHAIN = 16


def _before_pir() -> bool:
    return not (mode.main_program().dialect.pir_control_flow or mode.is_capturing())


def _as_tensor(number: Any, like: Any = None) -> Tensor:
    """A Python number as a tensor, with the type and rank of the tensor `like` where it fits them."""
    kind = np.asarray(number).dtype.kind
    dtype = {"b": dtypes.bool_, "f": dtypes.default()}.get(kind, dtypes.int64)
    shape = [] if mode.main_program().dialect.zero_d else [1]
    if isinstance(like, Tensor):
        dtype = like.dtype if like.dtype.is_inexact or (kind != "f" and like.dtype.is_integer) else dtype
        shape = [1] * like.ndim if set(like.shape) <= {1} else shape
    return constants.full(shape=shape, value=number, dtype=dtype)


def _same_constant(first: Any, second: Any) -> bool:
    plain = isinstance(first, (*_NUMBERS, str, bytes)) and type(first) is type(second)
    return first is second or (plain and bool(first == second))


def _run_branch(condition: Variable, function: Branch | None) -> Any:
    if function is None:
        return None
    outer = mode.current_block()

    def exported(leaf: Any) -> Any:
        return blocks.exported(leaf, outer) if isinstance(leaf, Tensor) else leaf

    with blocks.branch([condition]):
        return nests.map_leaves(exported, function())


def _selected(mask: Variable, declares_false: bool, if_true: Any, if_false: Any, label: str) -> Any:
    if _same_constant(if_true, if_false):
        return if_true
    pair = [if_false, if_true]
    if not all(isinstance(each, (Tensor, *_NUMBERS)) for each in pair):
        raise InvalidArgument(
            f"Incompatible return values of true_fn and false_fn in cond: {label} is {if_true!r} in one and "
            f"{if_false!r} in the other, but only tensors and numbers may differ."
        )
    like = next((each for each in pair if isinstance(each, Tensor)), None)
    if like is None and any(isinstance(each, float) for each in pair):
        pair = [float(each) for each in pair]
    pair = [each if isinstance(each, Tensor) else _as_tensor(each, like) for each in pair]
    chosen = flow.select_input(pair, mask)
    if declares_false and (pair[0].dtype, pair[0].ndim) != (pair[1].dtype, pair[1].ndim):
        chosen.set_spec(pair[0].spec)  # No declaration fits both branches, and 1.8 takes that of the false one.
    if pair[0].dtype is pair[1].dtype or is_array(chosen) or _before_pir():
        return chosen
    # Since PIR a result has one type. Only the branch that ran has a value, so the cast follows the choice.
    return copies.cast(chosen, dtype=dtypes.promote(pair[0].dtype, pair[1].dtype), source=chosen.dtype)


def cond(
    pred: Any, true_fn: Branch | None, false_fn: Branch | None, name: Any, return_names: Any, declares_false: bool
) -> Any:
    if not mode.is_static():
        chosen = true_fn if pred else false_fn
        return None if chosen is None else chosen()
    of_type(name, str | None, "a string", "name")
    pred = blocks.as_condition(pred, "`pred` of cond")
    mask = copies.cast(pred, dtype=dtypes.int32, source=dtypes.bool_)
    # Taken first, since the true branch may overwrite `pred`.
    opposite = unary.logical_not(pred)
    if_true, if_false = _run_branch(pred, true_fn), _run_branch(opposite, false_fn)
    if (if_true is None) != (if_false is None):
        kinds = ["None" if each is None else "non-None" for each in (if_true, if_false)]
        raise InvalidArgument(
            "Incompatible return values of true_fn and false_fn in cond: "
            f"true_fn returns {kinds[0]} while false_fn returns {kinds[1]}"
        )
    if not nests.same_structure(if_true, if_false):
        raise InvalidArgument(
            "Incompatible return values of true_fn and false_fn in cond: "
            f"their structures are {nests.outline(if_true)} and {nests.outline(if_false)}."
        )
    if return_names is not None and isinstance(if_true, list | tuple) and len(return_names) == len(if_true):
        labels = [f"`{key}`" for key, part in zip(return_names, if_true, strict=True) for _ in nests.flatten(part)]
    else:
        labels = [f"result {position}" for position in range(len(nests.flatten(if_true)))]
    select = functools.partial(_selected, mask, declares_false)
    return nests.pack(if_true, map(select, nests.flatten(if_true), nests.flatten(if_false), labels))


def first_that_holds(pairs: Sequence[tuple[Any, Branch]], rest: Branch, cond: Callable[..., Any]) -> Any:
    """In a program each `cond` lies one block deeper than the one before, so a long chain is halved instead."""
    if len(pairs) > _LONGEST_CHAIN and mode.is_static():
        (*front, (_, last)), back = pairs[: (half := len(pairs) // 2)], pairs[half:]
        tests = [blocks.as_condition(pred, "Each predicate of case") for pred, _ in pairs[:half]]
        return cond(
            functools.reduce(elementwise.logical_or, tests),
            functools.partial(first_that_holds, front, last, cond),
            functools.partial(first_that_holds, back, rest, cond),
        )
    for pred, function in reversed(pairs):
        rest = functools.partial(cond, pred, function, rest)
    return rest()


def _next_values(results: Any, loop_vars: Sequence[Any]) -> list[Any]:
    listed = list(results) if isinstance(results, list | tuple) else [results]
    if len(loop_vars) == 1 and isinstance(loop_vars[0], list | tuple) and nests.same_structure(listed, loop_vars[0]):
        listed = [results]
    if len(listed) != len(loop_vars) or (mode.is_static() and not nests.same_structure(listed, list(loop_vars))):
        raise InvalidArgument(
            "body in while_loop should return the same arity (length and structure) as loop_vars, which is "
            f"{nests.outline(list(loop_vars))}, but it returned {nests.outline(listed)}."
        )
    return listed


def _carried(leaf: Any) -> Any:
    """The variable that the loop overwrites. An array is its own, as a list would be."""
    if isinstance(leaf, _NUMBERS):
        leaf = _as_tensor(leaf)
    return copies.assign(leaf) if isinstance(leaf, Tensor) and not is_array(leaf) else leaf


def _carry_over(carried: list[Any], results: list[Any]) -> None:
    changed = [(old, new) for old, new in zip(carried, results, strict=True) if not _same_constant(old, new)]
    for old, new in changed:
        if not isinstance(old, Tensor) or not isinstance(new, (Tensor, *_NUMBERS)):
            raise WrongType(f"Only tensors and numbers can change in a loop, but {old!r} becomes {new!r}.")
    # The assignments count as one, so a value that is about to be overwritten is set aside.
    targets = {id(old) for old, _ in changed}
    changed = [(old, copies.assign(new) if id(new) in targets else new) for old, new in changed]
    for old, new in changed:
        before, stopped = old.spec, old.inherits_stop
        copies.assign(new if isinstance(new, Tensor) else _as_tensor(new, old), out=old)
        old.inherits_stop &= stopped
        if before.ndim == old.ndim:
            shape = tuple(a if a == b else UNKNOWN for a, b in zip(before.shape, old.shape, strict=True))
            old.set_spec(Spec(shape, old.dtype, max(old.lod_level, before.lod_level or 0), old.type))


def _write_back(given: list[Any], carried: list[Any]) -> None:
    """Before PIR a loop changes the variables that it is given, and scripts read their last values from them."""
    if not _before_pir():
        return
    for old, new in zip(given, carried, strict=True):
        temporary = isinstance(old, Variable) and not (old.persistable or old.is_data)
        if temporary and old is not new and old.stops_gradient is not False:
            copies.assign(new, out=old)


def while_loop(
    cond: Callable[..., Any], body: Callable[..., Any], loop_vars: Sequence[Any], is_test: bool
) -> list[Any]:
    if not mode.is_static():
        while cond(*loop_vars):
            loop_vars = _next_values(body(*loop_vars), loop_vars)
        return list(loop_vars)
    given = nests.flatten(loop_vars)
    carried = [_carried(leaf) for leaf in given]

    def current() -> list[Any]:  # A new nest each time, since the body may change its lists and dicts.
        return list(nests.pack(loop_vars, carried))

    condition = copies.assign(blocks.as_condition(cond(*current()), "The result of `cond` of while_loop"))
    outer = mode.current_block()
    start = len(outer.operations)
    with blocks.loop(condition, is_test):
        results = nests.flatten(_next_values(body(*current()), loop_vars))
        # A body may add operations before the loop that give a loop variable its first value, such as a cache.
        late = {name for operation in outer.operations[start:] for name in operation.writes()}
        with outer.program.inside(outer):
            for first, copy in zip(given, carried, strict=True):
                if isinstance(first, Variable) and first is not copy and first.name in late:
                    copies.assign(first, out=copy)
        _carry_over(carried, results)
        copies.assign(building.as_variable(cond(*current())), out=condition)
    _write_back(given, carried)
    return current()
