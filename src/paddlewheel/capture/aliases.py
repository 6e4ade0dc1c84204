"""Writes that eager mode shows through every view of a tensor. A program's variables share no memory."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any

from paddlewheel.capture.scalars import CARRIED, rebinds
from paddlewheel.ir import Block, Operation, Variable
from paddlewheel.ir.binding import flatten
from paddlewheel.ops.creation import copies
from paddlewheel.schema import VIEW, Op, registry
from paddlewheel.values.tensor import Tensor

_RESHAPES = ("reshape", "flatten", "flatten_to_matrix")  # They give views only where the strides allow it.
_KEEP_ORDER = (*_RESHAPES, "squeeze", "unsqueeze")


def _gives_views(op: Op | None) -> bool:
    return op is not None and op.aliasing is VIEW and len(op.inputs) == 1 and not op.body_attribute


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    """How a variable was taken from `source`. `version` is that of the source at the time."""

    op: Any
    source: Variable
    attrs: dict[str, Any]
    position: int | None
    version: int

    def of(self, source: Tensor) -> Tensor:
        taken = self.op(source, **self.attrs)
        return taken if self.position is None else taken[self.position]


class Views:
    """The views that a capture has taken, so that they can be taken again."""

    def __init__(self) -> None:
        self._views: dict[int, tuple[View, Variable]] = {}
        self._versions: dict[int, int] = collections.defaultdict(int)  # How often each variable was written.
        self._kept: list[Variable] = []

    def note(self, op: Op, operands: list[Any], attrs: dict[str, Any], result: Any) -> None:
        source = next(iter(operands), None)
        is_fixed = not any(isinstance(each, Tensor) for value in attrs.values() for each in _parts(value))
        results = [each for each in _parts(result) if isinstance(each, Variable)]
        for position, each in enumerate(results):
            self._kept.append(each)
            self._versions[id(each)] += 1
            self._views.pop(id(each), None)
            if isinstance(source, Variable) and any(view.source is each for view in self.chain(source)):
                # As `unsqueeze_` does, it became a view of itself. What was taken from its old shape is lost.
                self._views = {key: pair for key, pair in self._views.items() if pair[0].source is not each}
            elif _gives_views(op) and is_fixed and isinstance(source, Variable) and self._versions[id(each)] == 1:
                place = None if each is result else position
                self._views[id(each)] = View(op, source, attrs, place, self._versions[id(source)]), each

    def chain(self, variable: Variable) -> list[View]:
        """The steps from the variable back to the one that owns its memory."""
        steps = []
        while id(variable) in self._views:
            steps.append(self._views[id(variable)][0])
            variable = steps[-1].source
        return steps

    def refreshed(self, value: Any) -> Any:
        """A view taken anew, if what it was taken from has been written since. Anything else as it is."""
        if isinstance(value, list):
            return [self.refreshed(each) for each in value]
        steps = self.chain(value)
        if all(step.version == self._versions[id(step.source)] for step in steps):
            return value
        names = [step.op.name for step in steps]
        if any(name in _RESHAPES and set(names[at:]) - set(_KEEP_ORDER) for at, name in enumerate(names)):
            return value
        fresh = steps[0].of(self.refreshed(steps[0].source))
        fresh.stops_gradient = value.stops_gradient
        return fresh

    def contiguous(self, variable: Variable) -> Variable:
        """`variable.contiguous()`, which is a copy where a view has moved the axes or skips elements."""
        names = {step.op.name for step in self.chain(variable)}
        if names <= set(_KEEP_ORDER):
            return variable
        copy: Variable = copies.assign(variable)
        if "transpose" not in names:  # Whether a slice is contiguous depends on sizes that may be unknown.
            copy.alias_of = variable
            self._versions[id(copy)] += 1  # So that it is not taken again.
        return copy

    def retaking(self, variable: Variable) -> tuple[Variable, Callable[[Tensor], Tensor]]:
        """The variable that owns the memory, and what takes this view of a tensor for it."""
        steps: list[Callable[[Tensor], Tensor]] = []
        while self._versions[id(variable)] == 1 and (id(variable) in self._views or variable.alias_of is not None):
            view = self._views.get(id(variable))
            steps += [Tensor.detach] * bool(variable.stops_gradient) + ([] if view is None else [view[0].of])
            variable = variable.alias_of if view is None else view[0].source  # type: ignore[assignment]
        return variable, lambda tensor: functools.reduce(lambda taken, step: step(taken), reversed(steps), tensor)


def _parts(value: Any) -> Iterator[Any]:
    return iter(flatten(value if isinstance(value, list | tuple) else [value]))


class _Memory:
    """Goes through a program as eager mode would run it, and knows which variables would share memory."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._pieces: dict[str, set[int]] = collections.defaultdict(lambda: {next(self._numbers)})
        self._users: dict[int, set[str]] = collections.defaultdict(set)
        self._makers: dict[str, Operation] = {}
        self.stale: dict[str, Operation] = {}  # The variables that missed a write.

    def _bind(self, name: str, pieces: set[int]) -> None:
        self._pieces[name] = pieces
        self.stale.pop(name, None)
        for piece in pieces:
            self._users[piece].add(name)

    def _of(self, name: str) -> set[int]:
        for piece in (pieces := self._pieces[name]):
            self._users[piece].add(name)
        return pieces

    def walk(self, block: Block, is_loop: bool = False) -> Operation | None:
        """The first write that a later read misses."""
        for operation in block.operations * (1 + is_loop):  # A loop's second turn reads what its first one left.
            if operation.sub_block is not None:
                missed = self.walk(operation.sub_block, operation.type == "while")
            else:
                missed = self._step(operation)
            if missed is not None:
                return missed
        return None

    def _step(self, operation: Operation) -> Operation | None:
        reads, op = list(operation.reads()), registry.find(operation.type)
        name = next(filter(self.stale.__contains__, reads), None)
        # `select_input` only picks what a branch has just left.
        if name is not None and operation.type not in ("select_input", "shape"):
            return self.stale[name]
        for result in operation.results():
            name = result.name
            is_first = self._makers.setdefault(name, operation) is operation
            if rebinds(operation) or (
                name.startswith(CARRIED) and operation.type in ("select_input", "write_to_array")
            ):
                # A block may not run, and an array keeps its other items.
                adds = result.block is not operation.block or operation.type == "write_to_array"
                self._bind(name, (self._of(name) if adds else set()).union(*map(self._of, operation.input("X"))))
            elif not is_first or result.is_data or result.persistable:
                self._write(name, operation)
            elif result.alias_of is not None:
                self._bind(name, self._of(result.alias_of.name))
            elif reads and (_gives_views(op) or (operation.type == "read_from_array" and reads[0].startswith(CARRIED))):
                self._bind(name, self._of(reads[0]))
            else:
                self._bind(name, {next(self._numbers)})
        return None

    def _write(self, name: str, operation: Operation) -> None:
        pieces = self._of(name)
        maker = self._makers.get(next(operation.reads(), ""))
        is_reshaped = maker is not None and _gives_views(registry.find(maker.type)) and next(maker.reads()) == name
        if not (operation.type == "assign" and is_reshaped):  # `unsqueeze_` and its like leave the memory alone.
            users = {user for piece in pieces for user in self._users[piece] if piece in self._pieces[user]}
            self.stale.update(dict.fromkeys(users, operation))
        self.stale.pop(name, None)


def lost_write(block: Block, visible: Collection[str]) -> Operation | None:
    """An operation that changes a tensor in place while another that shares its memory is still read, or `visible`."""
    memory = _Memory()
    return memory.walk(block) or next((memory.stale[name] for name in visible if name in memory.stale), None)
