"""How an op is written in ONNX, and whether ONNX Runtime gives its result."""

from __future__ import annotations

from typing import Any, NamedTuple


class Exact(NamedTuple):
    """When a predictor may hand an op to ONNX Runtime unasked. Lists of names are strings with spaces.

    unless: attributes that must have their defaults.
    integers: its result may be an integer, which is a size as a rule. Otherwise it must be float32.
    unbounded: attributes that may be very large.
    nonnegative: inputs that must not be stored with a negative element.
    """

    unless: str = ""
    integers: bool = False
    unbounded: str = ""
    nonnegative: str = ""


class Onnx:
    """An op's rule: the name of an ONNX operator that takes the same inputs, or a function.

    The function takes a `Graph`, an `Edge` for each tensor, and the attributes that it names, or `operation`. It
    returns a `Wire` for each result, or for the first few. Any other attribute is refused unless it has its default.

    dynamic: attributes that may be edges, or tuples with some.
    ignores: attributes that cannot change a result.
    layout: the attribute that places the channels. The function sees them on axis 1 of its first input and result.
    arrays: inputs may be tensor arrays.
    exact: a test holds ONNX Runtime to the kernel, so a predictor may use it. True is `Exact()`.
    """

    def __init__(
        self,
        rule: Any,
        /,
        *,
        dynamic: str = "",
        ignores: str = "",
        layout: str = "",
        arrays: bool = False,
        exact: bool | Exact = False,
    ) -> None:
        self.convert = (lambda g, *inputs: g.node(rule, *inputs)) if isinstance(rule, str) else rule
        self.dynamic, self.ignores, self.layout = dynamic.split(), ignores.split(), layout
        self.arrays = arrays
        self.exact = Exact() if exact is True else exact or None


def without_onnx(reason: str, *ops: Any) -> None:
    """State why these ops have no rule, unless their effects or inputs show it. The manual and errors quote it."""
    for op in ops:
        op.onnx_obstacle = reason
