"""Finding an op by the type that a program or a file gives it."""

from __future__ import annotations

from collections.abc import Callable

from paddlewheel.core.errors import NotFound
from paddlewheel.schema.op import Op, Precision
from paddlewheel.schema.spelling import Legacy

_BY_TYPE: dict[str, Op] = {}
_BY_PRECISION: dict[Precision, set[str]] = {each: set() for each in Precision}
_pending: list[Callable[[], None]] = []


def register(op: Op, replace: bool = False) -> None:
    for type_ in op.types:
        if not replace and _BY_TYPE.get(type_, op) is not op:
            raise ValueError(f"The type {type_!r} belongs to {_BY_TYPE[type_].plain_kernel.__module__} already.")
        _BY_TYPE[type_] = op
    for precision, types in _BY_PRECISION.items():
        if precision in op.precision:
            types.add(op.types[0])


def defer(load: Callable[[], None]) -> None:
    """Have `load` register more ops when a type is first missed, so that importing stays quick."""
    _pending.append(load)


def _load_pending() -> None:
    while _pending:
        _pending[-1]()
        del _pending[-1:]


def find(type_: str) -> Op | None:
    if type_ not in _BY_TYPE and not type_.endswith("_grad"):
        _load_pending()
    return _BY_TYPE.get(type_)


def lookup(type_: str) -> tuple[Op, Legacy]:
    op = find(type_)
    if op is None:
        raise NotFound(
            f"There is no operator of type {type_!r}.",
            hint="If it is a custom operator, load it with paddle.utils.cpp_extension.load first.",
        )
    return op, next(spelling for spelling in op.spellings if spelling.type == type_)


def all_types() -> dict[str, Op]:
    _load_pending()
    return dict(_BY_TYPE)


def types_of(precision: Precision) -> set[str]:
    _load_pending()
    return set(_BY_PRECISION[precision])
