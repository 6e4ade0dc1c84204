"""What a transform takes and gives. A subclass of `Transform` returns these from `_domain` and `_codomain`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle
from paddle.distribution import constraint as constraints
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor


class Variable:
    """A random variable whose one value has the last `event_rank` axes."""

    def __init__(self, is_discrete: bool = False, event_rank: int = 0, constraint: Any = None) -> None:
        self.is_discrete, self.event_rank, self._constraint = is_discrete, event_rank, constraint

    def constraint(self, value: Tensor) -> Tensor:
        """Whether the variable can have this value."""
        return self._constraint(value)  # type: ignore[no-any-return]


class Real(Variable):
    """Any number."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.real)


class Positive(Variable):
    """Zero or more."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.positive)


class Independent(Variable):
    """`base`, with more of the last axes counted as one value."""

    def __init__(self, base: Variable, reinterpreted_batch_rank: int) -> None:
        super().__init__(base.is_discrete, base.event_rank + reinterpreted_batch_rank)
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank

    def constraint(self, value: Tensor) -> Tensor:
        allowed, rank = self._base.constraint(value), self._reinterpreted_batch_rank
        if allowed.ndim < rank:
            raise InvalidArgument(f"A value needs {self.event_rank} axes, but its shape is {value.shape}.")
        return allowed.all(list(range(-rank, 0))) if rank else allowed


class Stack(Variable):
    """Each of `vars` in its own slice along `axis`."""

    def __init__(self, vars: Sequence[Variable], axis: int = 0) -> None:
        rank = max(each.event_rank for each in vars)
        super().__init__(any(each.is_discrete for each in vars), rank + (-rank <= axis < 0))
        self._vars, self._axis = vars, axis

    def constraint(self, value: Tensor) -> Tensor:
        if not -value.ndim <= self._axis < value.ndim:
            raise InvalidArgument(f"A value of shape {value.shape} has no axis {self._axis}.")
        parts = zip(self._vars, value.unbind(self._axis), strict=True)
        return paddle.stack([each.constraint(part) for each, part in parts], self._axis)


real, positive = Real(), Positive()
