"""How an op is written in ONNX, and whether ONNX Runtime gives its result."""

from __future__ import annotations

from collections.abc import Callable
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


class Rule(NamedTuple):
    """See `Op.onnx`."""

    convert: Callable[..., Any]
    dynamic: list[str]
    ignores: list[str]
    layout: str | None
    exact: Exact | None
