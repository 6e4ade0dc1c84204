"""How an op is spelled in a program: Paddle's operator type, slot names and attribute names."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Attrs = dict[str, Any]


@dataclass(frozen=True)
class Dynamic:
    """An attribute that a program may also give as a tensor, through an input slot.

    `tensor` is the slot, or several that are tried in turn, for the whole value. `items` is the slot that holds one
    tensor for each item of a list. `attr` is None where the value only ever comes as a tensor.
    """

    attr: str | None
    tensor: str | tuple[str, ...] = ()
    items: str | None = None

    @property
    def tensor_slots(self) -> tuple[str, ...]:
        return (self.tensor,) if isinstance(self.tensor, str) else self.tensor


@dataclass(frozen=True)
class Previous:
    """An input that Paddle leaves implicit: what the variable in this output slot held before."""

    output: str

    @property
    def slot(self) -> str:
        return "Previous" + self.output


class Legacy:
    """One spelling of an op. Keywords map the kernel's parameters to slots and attributes.

    By default an input `learning_rate` is the slot `LearningRate`, and an attribute keeps its name.

    out: the slot of each result.
    verbatim: input slots are named as the parameters are, which is the way of operators from 2.5 on.
    unused: output slots that Paddle requires and that stay empty here. Those before a `...` are named before the
        results are, where Paddle's generated names need that.
    ignored: input slots that cannot change the result. Any other unknown slot is refused.
    fixed: values of kernel attributes that this spelling implies. An op is written in the first spelling that fits.
    defaults: what a missing attribute means, by its name in the file, where the kernel's default is not it.
    extra: constant attributes to write.
    omits: kernel attributes that are not written at their defaults, since some release does not know them.
    read, write: edit the dict of attributes, by their names in the file, just after reading or before writing.
    named: what generated names start with, if not the type.
    hints: attributes of Paddle's that the kernel lacks and that cannot change the result.
    idle: others that it lacks, each with the only value at which it is accepted.
    later: kernel attributes that Paddle 2.6, for which a `.pdmodel` is written, would pass over without a word.
    split: a rule of `ops/splitting.py`, for operations in files that do more than the kernel.
    """

    def __init__(
        self,
        type: str,
        /,
        *,
        out: str | Sequence[str] = "Out",
        verbatim: bool = False,
        unused: Sequence[Any] = (),
        ignored: Sequence[str] = (),
        fixed: Mapping[str, Any] | None = None,
        defaults: Mapping[str, Any] | None = None,
        extra: Mapping[str, Any] | None = None,
        omits: str = "",
        read: Callable[[Attrs], None] | None = None,
        write: Callable[[Attrs], None] | None = None,
        named: str | None = None,
        hints: str = "",
        idle: Mapping[str, Any] | None = None,
        later: str = "",
        split: Callable[[Any, Any], None] | None = None,
        **names: str | Dynamic | Previous,
    ) -> None:
        self.type, self._verbatim = type, verbatim
        self.out = (out,) if isinstance(out, str) else tuple(out)
        cut = unused.index(...) if ... in unused else 0
        self.unused_before: tuple[str, ...] = tuple(unused[:cut])
        self.unused_after: tuple[str, ...] = tuple(slot for slot in unused[cut:] if slot is not ...)
        self.ignored = tuple(ignored)
        self.fixed, self.defaults, self.extra = dict(fixed or {}), dict(defaults or {}), dict(extra or {})
        self.omits, self.read, self.write = omits.split(), read, write
        self.named = named or type
        self.hints, self.idle, self.later, self.split = hints.split(), dict(idle or {}), later.split(), split
        self.names = names

    def slot(self, parameter: str) -> str:
        name = self.names.get(parameter) or (parameter if self._verbatim else parameter.title().replace("_", ""))
        if isinstance(name, Dynamic):
            raise TypeError(f"`{parameter}` of {self.type} is an input, so it cannot be spelled as Dynamic")
        return name.slot if isinstance(name, Previous) else name

    def attribute(self, parameter: str) -> Dynamic:
        name = self.names.get(parameter, parameter)
        if isinstance(name, Previous):
            raise TypeError(f"`{parameter}` of {self.type} is an attribute, so it cannot be spelled as Previous")
        return name if isinstance(name, Dynamic) else Dynamic(name)

    def fits(self, attrs: Attrs) -> bool:
        return all(attrs[name] == value for name, value in self.fixed.items())


@dataclass(frozen=True)
class VarRef:
    """An attribute, or an item of one, whose value is that of a variable."""

    name: str

    def __repr__(self) -> str:
        return f"Var[{self.name!r}]"


def is_tensor(value: Any) -> bool:
    """Whether a stored attribute comes from variables."""
    return isinstance(value[0] if isinstance(value, list) and value else value, VarRef)


# An attribute's type in a file follows from its Python type. These mark the cases where that is not enough.
class Long(int):
    """A 64-bit integer attribute."""


class Double(float):
    """A 64-bit float attribute."""


class Longs(list[int]):
    """A list of 64-bit integers."""


class Floats(list[float]):
    """A list of 32-bit floats, even when empty."""


class Doubles(list[float]):
    """A list of 64-bit floats."""


class Strings(list[str]):
    """A list of strings, even when empty."""


class Bools(list[bool]):
    """A list of bools, even when empty."""


class Scalars(list[Any]):
    """A list of Paddle's typed scalars."""


def as_longs(*names: str) -> Any:
    """A `write` hook for the attributes that Paddle stores in 64 bits."""

    def write(attrs: Attrs) -> None:
        for name in names:
            value = attrs.get(name)
            if isinstance(value, list) and all(isinstance(item, int) for item in value):
                attrs[name] = Longs(value)
            elif isinstance(value, int):
                attrs[name] = Long(value)

    return write
