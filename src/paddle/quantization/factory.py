"""Settings from which a quanter is made for each layer."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from paddle.nn import Layer


class QuanterFactory:
    """Holds the arguments of the class that `_get_class` gives, which takes the layer to quantize before them."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._args, self._kwargs = args, kwargs

    def _get_class(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define `_get_class`.")

    def _instance(self, layer: Layer) -> Any:
        return self._get_class()(layer, *self._args, **self._kwargs)

    def __repr__(self) -> str:
        shown = [*map(str, self._args), *(f"{key}={value}" for key, value in self._kwargs.items())]
        return f"{type(self).__name__}({','.join(shown)})"


ObserverFactory = QuanterFactory


def quanter(class_name: str) -> Callable[[type], type]:
    """Decorate a quanter's class, to put a factory for it, called `class_name`, in the same module."""

    def decorate(made: type) -> type:
        members = {"_get_class": lambda self: made, "__module__": made.__module__}
        setattr(sys.modules[made.__module__], class_name, type(class_name, (QuanterFactory,), members))
        return made

    return decorate
