"""`while` and `for`, on Python values and on tensors."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Callable, Collection, Iterator
from typing import Any

from paddlewheel.capture import lists, nests, session
from paddlewheel.capture.branches import Branch, add_control, both, is_scratch, truth, unusable
from paddlewheel.capture.errors import CaptureError
from paddlewheel.capture.merging import Mismatch, give, merge
from paddlewheel.capture.scalars import as_tensor, declare, store
from paddlewheel.capture.snapshot import MISSING, Name, Slot
from paddlewheel.core import dtypes
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import copies
from paddlewheel.schema import Spec
from paddlewheel.values.tensor import Tensor

_ATTEMPTS = 12


class Loop:
    """One `while`. It runs as Python until its test is a tensor, and the rest of it becomes one operation.

    The body is then captured again and again, each time with variables in place of what the last time changed, until
    it leaves everything in a form that it can start from.
    """

    def __init__(self, scope: Any, later: Collection[str], own: Collection[Slot] = ()) -> None:
        self.scope, self.later, self.own = scope, later, own
        self.attempts = 0

    def proceed(self, test: Any) -> bool:
        test = truth(test)
        if self.attempts:
            if self._settled(test):
                return False
        elif isinstance(test, bool):
            return test
        else:
            self._start(test)
        self.attempts += 1
        if self.attempts > _ATTEMPTS:
            raise CaptureError("The shapes and types that this loop on a tensor carries never settle.")
        for slot, value in self.carried.items():
            slot.set(value)
        self.body = self.program._create_block()
        return True

    def _start(self, test: Variable) -> None:
        self.program, self.test = mode.main_program(), test
        self.snapshot = session.local_snapshot(self.scope)
        for slot in self.own:
            self.snapshot.watch(slot)
        self.carried: dict[Slot, Any] = {}
        self.dropped: set[Slot] = set()
        self.initial: dict[int, tuple[Variable, Any]] = {}  # By id: each carried variable, and its first value.

    def _settled(self, test: bool | Variable) -> bool:
        if self.program.current_block() is not self.body:
            raise CaptureError("An exception was raised and caught across a branch or loop on a tensor.")
        self.program._rollback()
        self.updates: list[tuple[Variable, Any]] = []
        self.widened = False
        before, after = self.snapshot.before, self.snapshot.rewind()
        for slot in self.carried | after:
            if slot in self.dropped or is_scratch(slot, before[slot], self.later):
                continue
            try:
                self.carried[slot] = merge(
                    self.carried.get(slot, before[slot]), after.get(slot, before[slot]), self._carry
                )
            except Mismatch as mismatch:
                # A name that starts as None can do without a first value, as long as the body does not read that.
                if self.carried.get(slot, before[slot]) is not None:
                    self.dropped.add(slot)
                else:
                    session.require_whole_graph(f"`{slot.label}` is None only if the loop makes no turn.")
                self.carried[slot], self.widened = unusable(slot, str(mismatch)), True
        if self.widened:
            del self.program.blocks[self.body.idx :]
            return False
        self._add_operation(test)
        return True

    def _carry(self, spec: Spec, start: Any, end: Any) -> Variable:
        variable = start[0].array if lists.is_dynamic(start) and len(start) == 1 else start
        if id(variable) not in self.initial:
            self._absorb(start, variable := declare(spec))
        elif (spec.shape, spec.dtype) != (variable.spec.shape, variable.dtype):
            variable.set_spec(spec)
            self.widened = True
        self.updates.append((variable, end))
        return variable

    def _absorb(self, start: Any, variable: Variable) -> None:
        """Make `variable` carry what was `start`, which may be a list of values that were carried one by one."""
        first = nests.map_leaves(lambda leaf: self.initial.pop(id(leaf), (None, leaf))[1], start)
        self.initial[id(variable)] = variable, first
        self.widened = True

    def _add_operation(self, test: bool | Variable) -> None:
        for variable, first in self.initial.values():
            give(first, variable)
        store(self.test, condition := declare(self.test.spec))
        with self.program.inside(self.body):
            store(as_tensor(test, condition.spec), condition)

            def kept(leaf: Any) -> Any:  # All updates happen at once, as in `a, b = b, a`.
                if id(leaf) not in self.initial:
                    return leaf
                store(leaf, copy := declare(leaf.spec))
                return copy

            ends = [
                [end[0], *map(kept, end[1:])]
                if lists.is_dynamic(end)
                else end
                if end is variable
                else nests.map_leaves(kept, end)
                for variable, end in self.updates
            ]
            for (variable, _), end in zip(self.updates, ends, strict=True):
                if end is not MISSING:
                    give(end, variable, is_empty=False)
        add_control("while", {"Condition": [condition.name]}, "StepScopes", self.body, is_test=False)
        for slot, value in self.carried.items():
            slot.set(value)


@dataclasses.dataclass(frozen=True)
class Counted:
    """A sequence that can be read by an index that is a tensor, and whose length may be one."""

    length: Any
    item: Callable[[Any], Any]

    def __iter__(self) -> Iterator[Any]:
        if isinstance(self.length, Tensor):
            raise CaptureError("Only a `for` statement can go through a sequence whose length is a tensor.")
        return map(self.item, range(self.length))


def _whole(value: Any) -> Any:
    return as_tensor(value, Spec((), dtypes.int64)).reshape([]) if isinstance(value, Tensor) else value


def counted_range(*bounds: Any) -> Counted:
    start, stop, step = map(_whole, (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3])
    if len(bounds) == 1:
        return Counted(stop, lambda index: index)
    if isinstance(step, int) and step == 1:
        return Counted(stop - start, lambda index: index + start)
    sign = (step > 0).astype("int64") * 2 - 1 if isinstance(step, Tensor) else 1 if step > 0 else -1
    return Counted(((stop - start + step) * sign - 1) // (step * sign), lambda index: index * step + start)


def has_unknown_length(value: Any) -> bool:
    if isinstance(value, Variable):
        return value.type is dtypes.Kind.LOD_TENSOR_ARRAY or value.shape[:1] == [-1]
    return isinstance(value, Counted) or lists.is_dynamic(value)


def counted(value: Any) -> Counted:
    if isinstance(value, Counted):
        return value
    if isinstance(value, range):
        return counted_range(value.start, value.stop, value.step)
    if isinstance(value, Variable) and value.type is dtypes.Kind.LOD_TENSOR_ARRAY:
        value = [lists.Head(value)]
    if isinstance(value, Tensor):
        return Counted(value.shape[0] if value.shape[0] >= 0 else _whole(copies.shape(value)[0]), value.__getitem__)
    return Counted(lists.length(value), lambda index: lists.read(value, index))


def iterate(iterable: Any, going: Callable[[], Any], scope: Any, later: Collection[str]) -> Iterator[Any]:
    """The items of one `for`. `going` tells whether no `break` or `return` has ended it."""
    if isinstance(iterable, range) or has_unknown_length(iterable):
        sequence, index = counted(iterable), Name("_pw_index", types.CellType(0))
        loop = Loop(scope, later, [index])
        while loop.proceed(both(going(), lambda: index.get() < sequence.length)):
            yield sequence.item(index.get())
            index.set(index.get() + 1)
        return
    items = iter(iterable)
    while (test := going()) is not False and (item := next(items, MISSING)) is not MISSING:
        # The items are Python's, so the loop is written out, with each turn under the test.
        branch = Branch(test, scope, [*later, *scope.__code__.co_freevars])
        branch.first()
        yield item
        branch.second()
        branch.join()
