"""`if`, conditional expressions, `and`, `or` and `not`, on Python values and on tensors."""

from __future__ import annotations

import types
from collections.abc import Callable, Collection
from typing import Any

from paddlewheel.capture import lists, session
from paddlewheel.capture.errors import CaptureError
from paddlewheel.capture.jumps import RESULT, RETURNED
from paddlewheel.capture.merging import Mismatch, give, merge
from paddlewheel.capture.scalars import as_condition, declare
from paddlewheel.capture.snapshot import MISSING, Name, Slot
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.dispatch import mode
from paddlewheel.ir import Block, Variable
from paddlewheel.ops.control import flow
from paddlewheel.ops.creation import copies
from paddlewheel.schema import Spec
from paddlewheel.values.tensor import Tensor

# Operators that cannot fail and have no effect, so that running them needlessly is cheaper than a branch.
_HARMLESS = ("logical_", "less_", "greater_", "equal", "not_equal", "fill_constant", "cast", "shape", "scale", "assign")


def truth(value: Any) -> bool | Variable:
    """Whether a value counts as true: at once if that is known, or else as a variable."""
    if lists.is_dynamic(value):
        value = lists.length(value)
    return as_condition(value) if isinstance(value, Tensor) and mode.is_static() else bool(value)


def add_control(type_: str, steering: dict[str, list[str]], scope_slot: str, body: Block, **attrs: Any) -> None:
    block = mode.current_block()
    scopes = declare(Spec((), dtypes.float32, kind=Kind.STEP_SCOPES))
    block.complete_captures(
        operation := block.add(type_, steering, {scope_slot: [scopes.name]}, {"sub_block": body, **attrs})
    )
    block.claim_outputs(operation)


def is_scratch(slot: Slot, before: Any, later: Collection[str]) -> bool:
    """Whether a name is first set inside a statement, and read nowhere else."""
    return isinstance(slot, Name) and before is MISSING and slot.label not in later


def unusable(slot: Slot, reason: str) -> Any:
    """What a slot gets that no variable can stand for. A name is unbound, which matters only if it is read again."""
    if not isinstance(slot, Name) or slot.label == RESULT:
        label = "The result" if slot.label == RESULT else f"`{slot.label}`"
        raise CaptureError(f"{label} depends on a tensor's value, and {reason}.") from None
    if capture := session.current():
        capture.unbound[slot.label] = reason
    return MISSING


class Branch:
    """One `if`. `scope` closes over the names in it, of which those in `later` are also read outside."""

    def __init__(self, test: Any, scope: Any, later: Collection[str] = ()) -> None:
        self.test, self.scope, self.later = truth(test), scope, later
        self.blocks: list[Block] = []
        self.outcomes: list[dict[Slot, Any]] = []

    def first(self) -> bool:
        if isinstance(self.test, bool):
            return self.test
        self.program = mode.main_program()
        self.snapshot = session.local_snapshot(self.scope)
        self.blocks.append(self.program._create_block())
        return True

    def second(self) -> bool:
        if isinstance(self.test, bool):
            return not self.test
        self._leave()
        self.blocks.append(self.program._create_block())
        return True

    def _leave(self) -> None:
        if self.program.current_block() is not self.blocks[-1]:
            raise CaptureError("An exception was raised and caught across a branch or loop on a tensor.")
        self.program._rollback()
        self.outcomes.append(self.snapshot.rewind())

    def join(self) -> None:
        if isinstance(self.test, bool):
            return
        self._leave()
        returned = [
            any(slot.label == RETURNED and value is True for slot, value in side.items()) for side in self.outcomes
        ]
        selections: list[tuple[Variable, list[Variable]]] = []

        def select(spec: Spec, *values: Any) -> Variable:
            result = declare(spec)
            sides = [result] * 2 if spec.kind is Kind.LOD_TENSOR_ARRAY else [declare(spec), declare(spec)]
            for block, value, side in zip(self.blocks, values, sides, strict=True):
                with self.program.inside(block):
                    give(value, side)
            if sides[0] is not result:
                selections.append((result, sides))
            return result

        merged = {}
        for slot in self.outcomes[0] | self.outcomes[1]:
            before = self.snapshot.before[slot]
            if is_scratch(slot, before, self.later):
                continue
            one, other = (side.get(slot, before) for side in self.outcomes)
            if isinstance(slot, Name) and not slot.label.startswith("_pw") and returned[0] != returned[1]:
                one, other = (MISSING, other) if returned[0] else (one, MISSING)
            try:
                merged[slot] = merge(one, other, select)
            except Mismatch as mismatch:
                merged[slot] = unusable(slot, str(mismatch))
        for slot, value in merged.items():
            slot.set(value)
        self._add_operations(self.test, selections)

    def _add_operations(self, test: Variable, selections: list[tuple[Variable, list[Variable]]]) -> None:
        for block in self.blocks:
            condition = test if block is self.blocks[0] else test.logical_not()
            add_control("conditional_block", {"Cond": [condition.name]}, "Scope", block, is_scalar_condition=True)
        mask = copies.cast(test, dtype=dtypes.int32, source=dtypes.bool_)
        for result, sides in selections:
            flow.select_input(sides[::-1], mask, out=result)


def choose(test: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    result = Name(RESULT, types.CellType())
    branch = Branch(test, (if_true, if_false), [RESULT])
    if branch.first():
        if branch.blocks:
            branch.snapshot.watch(result)
        result.set(if_true())
    if branch.second():
        result.set(if_false())
    branch.join()
    return result.get()


def negated(value: Any) -> Any:
    test = truth(value)
    return not test if isinstance(test, bool) else test.logical_not()


def both(left: Any, right: Callable[[], Any]) -> Any:
    return _connect(left, right, True)


def either(left: Any, right: Callable[[], Any]) -> Any:
    return _connect(left, right, False)


def _connect(left: Any, right: Callable[[], Any], goes_on: bool) -> Any:
    """`goes_on` is the truth of `left` at which `right` is evaluated."""
    test = truth(left)
    if isinstance(test, bool):
        return right() if test is goes_on else left
    block, blocks = mode.current_block(), mode.main_program().blocks
    marks = len(block.operations), len(blocks)
    value = right()
    other = truth(value)
    if isinstance(other, bool) and (isinstance(value, bool) or not isinstance(value, int | float)):
        return left if other is goes_on else value
    harmless = all(operation.type.startswith(_HARMLESS) for operation in block.operations[marks[0] :])
    if other is value and test is left and (harmless or test.spec.numel != 1):
        return test.logical_and(other) if goes_on else test.logical_or(other)
    del block.operations[marks[0] :], blocks[marks[1] :]
    return choose(test, right, lambda: left) if goes_on else choose(test, lambda: left, right)
