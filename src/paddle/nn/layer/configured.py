"""The base of layers that are one function with fixed settings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from paddle._core import dialect
from paddle.nn._arguments import x_or_input
from paddle.nn.layer.layers import Layer


class Configured(Layer):
    """Calls `function` on its inputs, with its settings as keywords.

    Each setting is an attribute, under the name that Paddle gives it, since model libraries read and change them.
    """

    _function: ClassVar[Callable[..., Any]]
    _attribute_prefix = "_"
    _shown: str | None = None  # The settings that printing shows, if not all: each a key, or `label=key`.
    _shown_formerly: str | None = None  # The same up to 2.6, where it differs.
    _renamed: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls, function: Callable[..., Any] | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if function is not None:
            cls._function = staticmethod(function)

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._attributes = {key: self._renamed.get(key, self._attribute_prefix + key) for key in settings}
        for key, value in settings.items():
            setattr(self, self._attributes[key], value)

    def _settings(self) -> dict[str, Any]:
        return {key: getattr(self, attribute) for key, attribute in self._attributes.items()}

    @x_or_input
    def forward(self, x: Any = None, *, input: Any = None) -> Any:
        return self._function(x if input is None else input, **self._settings())  # type: ignore[misc]

    def extra_repr(self) -> str:
        known = {"dtype": self._dtype, "training": self.training, **self._settings()}
        given = [key for key in self._attributes if key != "name" and known[key] is not None]
        shown = self._shown if dialect.current.prints_new_settings else self._shown_formerly or self._shown
        entries = [*(given if shown is None else shown.split()), *["name"] * bool(known.get("name"))]
        return ", ".join(f"{each.partition('=')[0]}={known[each.rpartition('=')[2]]}" for each in entries)


def same_as(attribute: str) -> Any:
    """A second name for an attribute."""
    return property(lambda layer: getattr(layer, attribute), lambda layer, value: setattr(layer, attribute, value))
