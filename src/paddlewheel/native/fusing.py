"""Elementwise work that is put off while a plan is written, so that all of it that hangs together is one formula."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.native import elementwise
from paddlewheel.native.elementwise import Formula, Term
from paddlewheel.native.language import Vector
from paddlewheel.native.planning import Array, Plan

_MOST_WEIGHT = elementwise.MOST_OPERANDS


class _Deferred:
    """`owner` refers to its `Pending`. Once that is gone, only other terms need the value."""

    __slots__ = ("array", "attrs", "function", "group", "operands", "owner")
    function: Callable[..., Vector]
    operands: list[Array | _Deferred]
    attrs: tuple[tuple[str, Any], ...]
    group: list[_Deferred]
    array: Array | None
    owner: weakref.ref[Pending]


class Pending:
    """An elementwise result. It is written to memory only if someone still holds it when its formula is launched."""

    __slots__ = ("__weakref__", "shape", "term")

    def __init__(self, shape: tuple[int, ...], term: _Deferred) -> None:
        self.shape, self.term, term.owner = shape, term, weakref.ref(self)


Operand = Array | Pending


@functools.lru_cache(maxsize=1024)
def _number(text: str) -> torch.Tensor:
    return torch.tensor(float.fromhex(text), dtype=torch.float64, device="cpu").float()


def _weight(terms: list[_Deferred]) -> int:
    """At least the number of inputs and results that a formula of these has."""
    inputs = {each for term in terms for each in term.operands if type(each) is Array}
    return len(inputs) + sum(term.owner() is not None for term in terms)


def _evaluate(plan: Plan, inputs: list[Array], terms: tuple[Any, ...], results: tuple[int, ...]) -> list[Array]:
    return elementwise.evaluate(plan, Formula(tuple(map(Term._make, terms)), results), inputs)


class Fuser:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.draws: dict[Array, Callable[[], torch.Tensor]] = {}

    def drawn(self, shape: tuple[int, ...], draw: Callable[[], torch.Tensor]) -> Array:
        """An input that `draw` makes before each run, contiguous and of this shape."""
        self.draws[array := self.plan.empty(shape)] = draw
        return array

    def number(self, value: float, shape: tuple[int, ...] = ()) -> Array:
        """As an operand, so that formulas which differ only in their numbers share a kernel."""
        self.plan.kept.append(tensor := _number(float(value).hex()))
        return Array(tensor.data_ptr(), shape, (0,) * len(shape))

    def map(self, function: Callable[..., Vector], *operands: Operand, **attrs: Any) -> Pending:
        shape = operands[0].shape
        for each in operands:
            if each.shape != shape:
                shape = elementwise.broadcast([each.shape for each in operands])
                break
        waiting = [each for each in operands if type(each) is Pending]
        joined: list[_Deferred] = []
        for each in waiting:
            if each.shape != shape:
                self.array(each)
        for each in waiting:
            if each.term.array is None and each.term not in joined:
                joined += each.term.group
        if 4 * len(joined) + len(operands) >= _MOST_WEIGHT and _weight(joined) + len(operands) >= _MOST_WEIGHT:
            for each in waiting:
                self.array(each)
            joined = []
        term = _Deferred()
        term.function, term.attrs, term.array = function, tuple(attrs.items()), None
        term.operands = [each if isinstance(each, Array) else each.term.array or each.term for each in operands]
        joined.append(term)
        for member in joined:
            member.group = joined
        return Pending(shape, term)

    def array(self, x: Operand) -> Array:
        if isinstance(x, Array):
            return x
        if x.term.array is None:
            self._launch(x.term.group)
        assert x.term.array is not None
        return x.term.array

    def _launch(self, terms: list[_Deferred]) -> None:
        numbers: dict[Any, int] = {}
        for term in terms:
            for each in term.operands:
                if type(each) is Array:
                    numbers.setdefault(each, len(numbers))
        inputs, number, formula, needed = list(numbers), numbers.__getitem__, [], []
        for term in terms:
            formula.append((term.function, tuple(map(number, term.operands)), term.attrs))
            numbers[term] = len(numbers)
            if term.owner() is not None:
                needed.append(term)
        made = self.plan.repeat(_evaluate, inputs, tuple(formula), tuple(map(number, needed)))
        for term, array in zip(needed, made, strict=True):
            term.array = array
        terms.clear()
