"""A running weighted mean."""

from __future__ import annotations

from typing import Any

from paddle.fluid.metrics import as_numbers
from paddlewheel.core.errors import InvalidArgument


class WeightedAverage:
    """The weighted mean of the numbers or arrays that are added."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.numerator: Any = None
        self.denominator: Any = None

    def add(self, value: Any, weight: Any) -> None:
        weighed = as_numbers(value, "value") * as_numbers(weight, "weight")
        first = self.numerator is None
        self.numerator = weighed if first else self.numerator + weighed
        self.denominator = weight if first else self.denominator + weight

    def eval(self) -> Any:
        if self.numerator is None:
            raise InvalidArgument("There is nothing to average yet. Call add first.")
        return self.numerator / self.denominator
