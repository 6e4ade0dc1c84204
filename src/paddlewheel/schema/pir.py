"""How an op is written in PIR, the format of Paddle 3's `.json` files. Programs hold the legacy spelling."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from paddlewheel.core.dtypes import DType
from paddlewheel.schema.attributes import Number, without_none
from paddlewheel.schema.spec import Spec
from paddlewheel.schema.spelling import Attrs, Legacy

if TYPE_CHECKING:
    from paddlewheel.schema.op import Op

Function = TypeVar("Function", bound=Callable[..., Any])

# The types of attributes. An `s` after a letter makes it a list.
INT, FLOAT, DOUBLE, INTS, SCALARS, INT_ARRAY, DTYPE, PLACE = "i", "f", "d", "is", "ns", "intarray", "t", "p"
_TYPES = {bool: "b", int: INT, float: FLOAT, Number: FLOAT, str: "s", DType: DTYPE, tuple[int, ...]: INTS,
          tuple[float, ...]: "fs"}  # fmt: skip
_WIDER = str.maketrans("if", "ld")

COMPOSITES: dict[str, Callable[..., Any]] = {}


def composite(*names: str) -> Callable[[Function], Function]:
    """Read these PIR operations, which no single op matches, with the decorated function.

    It takes a `Builder`, the operands and the attributes, and gives the first result, or a list of all.
    """

    def register(function: Function) -> Function:
        COMPOSITES.update(dict.fromkeys(names, function))
        return function

    return register


class Draft(NamedTuple):
    """An operation in its legacy spelling, on its way to or from PIR. `result` is its first."""

    inputs: dict[str, Any]
    attrs: Attrs
    result: Spec


class Field(NamedTuple):
    """An attribute. Among the operands, it is one that PIR passes as a tensor."""

    name: str
    legacy: str
    type: str
    default: Any


class Signature(NamedTuple):
    """A `Pir` with all that it leaves to its op filled in. Operands and results are legacy slots; `*` marks a list."""

    name: str
    form: Pir
    spelling: Legacy
    operands: tuple[str | Field, ...]
    results: tuple[str, ...]
    attributes: tuple[Field, ...]


class Pir:
    """One PIR operation that stands for an op. Keywords rename the kernel's attributes.

    By default it has the op's name, the kernel's inputs and attributes with their types and defaults, and the results
    of the legacy spelling. Lists of names are strings with spaces.

    legacy: the type of the spelling that it is read as, if not the first.
    operands: inputs and attributes in PIR's order. Any other word is a legacy slot, and `-` stands for none.
    results: legacy slots in PIR's order.
    lacks: attributes that PIR has no place for. One that is off its default is refused.
    ignores: attributes that PIR has no place for, and that cannot change a result.
    wide: attributes of 64 bits.
    types, defaults: where the kernel's are not PIR's. `types` also has the element type of a result that stays empty.
    extra: attributes that the kernel lacks, with their defaults. They are judged as those of a legacy file are.
    fixed: attributes that the kernel lacks, with the only value that is read.
    placed: it has a `place`.
    casts: it computes in the type of its result.
    implies: values of the kernel's attributes that it stands for. An op is written in the first form that fits.
    when: a further condition for writing it.
    read, write: edit the `Draft` just after reading or before writing.
    finish: given a `Builder`, the results and the attributes, makes the results that were read those of PIR.
    """

    def __init__(
        self,
        name: str | None = None,
        /,
        *,
        legacy: str | None = None,
        operands: str | None = None,
        results: str = "",
        lacks: str = "",
        ignores: str = "",
        wide: str = "",
        types: Mapping[str, Any] | None = None,
        defaults: Mapping[str, Any] | None = None,
        extra: Mapping[str, Any] | None = None,
        fixed: Mapping[str, Any] | None = None,
        placed: bool = False,
        casts: bool = False,
        implies: Mapping[str, Any] | None = None,
        when: Callable[[Draft], Any] | None = None,
        read: Callable[[Draft], Any] | None = None,
        write: Callable[[Draft], Any] | None = None,
        finish: Callable[[Any, list[Any], Attrs], None] | None = None,
        **names: str,
    ) -> None:
        self.name, self.legacy, self.operands, self.results, self.names = name, legacy, operands, results.split(), names
        self.lacks, self.ignores, self.wide = lacks.split(), ignores.split(), wide.split()
        self.types, self.defaults, self.implies = dict(types or {}), dict(defaults or {}), dict(implies or {})
        self.extra, self.fixed, self.placed, self.casts = dict(extra or {}), dict(fixed or {}), placed, casts
        self.when, self.read, self.write, self.finish = when, read, write, finish

    def fits(self, draft: Draft) -> bool:
        implied = all(draft.attrs.get(name, False) == value for name, value in self.implies.items())
        return implied and (self.when is None or bool(self.when(draft)))

    def signature(self, op: Op) -> Signature:
        spelling = next(each for each in op.spellings if self.legacy in (None, each.type))
        slots = {port.name: spelling.slot(port.name) + "*" * port.many for port in op.inputs}
        order = list(slots) if self.operands is None else self.operands.split()
        added = {**self.extra, **self.fixed}
        if unknown := {*self.names, *self.lacks, *self.wide, *self.defaults} - {*op.attributes, *added}:
            raise TypeError(f"The PIR form of {op.name} names {sorted(unknown)}, which are none of its attributes.")

        def field(name: str) -> Field:
            if name in added:
                legacy, annotation, default = name, type(added[name]), added[name]
            else:
                attribute, legacy = op.attributes[name], spelling.attribute(name).attr or name
                annotation, default = without_none(attribute.annotation)[0], _as_in_files(attribute.default)
            type_ = self.types.get(name) or _TYPES[annotation]
            type_ = type_.translate(_WIDER) if name in self.wide else type_
            if name in order:
                return Field(legacy, legacy, type_, Parameter.empty)
            return Field(self.names.get(name, name), legacy, type_, self.defaults.get(name, default))

        operands = tuple(field(name) if name in op.attributes else slots.get(name, name) for name in order)
        results = [slot + "*" * port.many for slot, port in zip(spelling.out, op.results, strict=False)]
        results += [*op.writes.values(), *spelling.unused_before, *spelling.unused_after]
        absent = {*order, *self.lacks, *self.ignores, *self.implies, *spelling.fixed}
        attributes = [field(name) for name in (*op.attributes, *added) if name not in absent]
        attributes += [Field("place", "place", PLACE, Parameter.empty)] * self.placed
        results = self.results or [slot for slot in results if slot != "XShape"]
        return Signature(self.name or op.name, self, spelling, operands, tuple(results), tuple(attributes))


def _as_in_files(default: Any) -> Any:
    if isinstance(default, DType):
        return default.value
    return Parameter.empty if default is None else list(default) if isinstance(default, tuple) else default
