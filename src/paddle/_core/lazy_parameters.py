"""Parameters that take no memory until they are used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from paddlewheel.core.dtypes import DType
from paddlewheel.values.tensor import Parameter, Tensor

postponing = ContextVar("postponing", default=False)


class LazyGuard:
    """Eager parameters made inside are filled when first used, or by their `initialize()`."""

    def __enter__(self) -> None:
        self._token = postponing.set(True)

    def __exit__(self, *_: object) -> None:
        postponing.reset(self._token)


class LazyParameter(Parameter):
    """It knows its shape and type, and turns into a plain parameter when anything needs its values."""

    def __init__(self, name: str, shape: Sequence[int], dtype: DType, make: Callable[[], Tensor]) -> None:
        self._name, self._declared, self._make, self._stopped = name, (tuple(shape), dtype), make, False

    shape = property(lambda self: list(self._declared[0]))  # type: ignore[assignment]
    ndim = property(lambda self: len(self._declared[0]))  # type: ignore[assignment]
    dtype = property(lambda self: self._declared[1])  # type: ignore[assignment]
    stop_gradient = property(  # type: ignore[assignment]
        lambda self: self._stopped, lambda self, stop: setattr(self, "_stopped", stop)
    )

    def _is_initialized(self) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        if name != "_torch":
            raise AttributeError(f"A parameter has no attribute {name!r}.")
        value, stopped = self._make(), self._stopped
        del self._make, self._declared, self._stopped
        vars(self).update(vars(value), _name=self._name)
        self.__class__ = Parameter  # type: ignore[assignment]
        self.stop_gradient = stopped
        return getattr(self, name)


def initialize(parameter: Parameter) -> None:
    """Fill a parameter that was made under `LazyGuard`, if nothing has used it yet."""
    if isinstance(parameter, LazyParameter):
        parameter.__getattr__("_torch")
