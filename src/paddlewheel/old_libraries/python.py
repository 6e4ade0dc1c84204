"""Habits of the standard library and of PyYAML."""

from __future__ import annotations

import collections
import math
import sys
from collections.abc import Callable, MutableSequence, Set
from typing import Any

ArgSpec = collections.namedtuple("ArgSpec", "args varargs keywords defaults")


def getargspec(func: Callable[..., Any]) -> ArgSpec:
    import inspect

    full = inspect.getfullargspec(func)
    if full.kwonlyargs:
        raise ValueError(f"getargspec cannot show the keyword-only parameters of {func!r}. Use getfullargspec.")
    return ArgSpec(*full[:4])


def gcd(a: int, b: int) -> int:
    """It has the sign of `b`, or of `a` if that is 0."""
    return -math.gcd(a, b) if (b or a) < 0 else math.gcd(a, b)


def open_universally(function: Any, file: Any, mode: str, *args: Any, **keywords: Any) -> Any:
    reading = mode.replace("U", "").replace("r", "")
    return function(file, mode if "+" in mode else f"r{reading}", *args, **keywords)


def without_encoding(function: Any, *args: Any, encoding: Any = None, **keywords: Any) -> Any:
    return function(*args, **keywords)


def sample_a_set(function: Any, population: Any, *args: Any, **keywords: Any) -> Any:
    return function(tuple(population) if isinstance(population, Set) else population, *args, **keywords)


def shuffle_by(function: Any, x: MutableSequence[Any], random: Callable[[], float] | None = None) -> None:
    if random is None:
        function(x)
        return
    for last in range(len(x) - 1, 0, -1):
        other = int(random() * (last + 1))
        x[last], x[other] = x[other], x[last]


def with_whole_floats(function: Any, *bounds: Any, **keywords: Any) -> int:
    return function(*(int(each) if each is not None and each == int(each) else each for each in bounds), **keywords)


def safe_yaml(function: Any, stream: Any, Loader: Any = None) -> Any:
    """A `Loader` that could make any object gets an error at such a tag."""
    return sys.modules["ruamel.yaml"].YAML(typ="safe", pure=True).load(stream)


def safe_loader(function: Any, stream: Any) -> Any:
    import yaml  # type: ignore[import-untyped]

    return function(stream, yaml.SafeLoader)
