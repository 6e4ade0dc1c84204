"""What the cases of tests/paddlewheel/ops/cases are written with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

CASES = []


@dataclass(frozen=True)
class Case:
    name: str
    inputs: list
    attrs: dict
    want: Any = None
    holds: Callable | None = None
    via: Callable | None = None
    only: str | None = None
    idle: str = ""


def case(names, /, *inputs, want=None, holds=None, via=None, only=None, idle="", **attrs):
    """Add a call of each of these ops. An input is an array, None, a list of them, or one of the makers below.

    want: the result or a tuple of the first few, or a function of the inputs that gives them. After the op's own
        results come the inputs that it writes. None stands for any value.
    holds: for a random result, what must be true of it.
    via: makes the call, as `via(op, *inputs, **attrs)`, where an input is no tensor.
    only: "eager" or "program" for what lacks the other form, "memory" for a program that no file can hold,
        "spelling" for what needs other ranks, and "refused" for attribute values that must be refused everywhere.
    idle: the attributes that no result can show, such as hints.
    """
    for name in names.split():
        rng = np.random.default_rng(0)
        CASES.append(Case(name, _drawn(list(inputs), rng), attrs, want, holds, via, only, idle))


def _drawn(value, rng):
    if isinstance(value, list):
        return [_drawn(each, rng) for each in value]
    return value(rng) if callable(value) else value


class Sequences(np.ndarray):
    lengths = ()


def lod(data, *lengths):
    """`data` with a LoD, given as the lengths of each level."""

    def make(rng):
        array = _drawn(data, rng).view(Sequences)
        array.lengths = lengths
        return array

    return make


def between(low, high, *shape):
    return lambda rng: rng.uniform(low, high, shape).astype("float32")


def real(*shape):
    return between(-2, 2, *shape)


def unit(*shape):
    return between(0.1, 0.9, *shape)


def below(high, *shape, dtype="int64"):
    return lambda rng: rng.integers(0, high, shape).astype(dtype)


def flags(*shape):
    return below(2, *shape, dtype="bool")


def waves(*shape):
    return lambda rng: (real(*shape)(rng) + 1j * real(*shape)(rng)).astype("complex64")


def floats(values):
    return np.array(values, "float32")


def longs(values):
    return np.array(values, "int64")


def ints(values):
    return np.array(values, "int32")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.log1p(np.exp(x))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def standardized(x, axis, epsilon):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + epsilon)
