"""The base of layers that are one function with fixed settings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from paddle.nn.layer.layers import Layer


class Configured(Layer):
    """Calls `function` on its inputs, with its settings as keywords.

    Each setting is an attribute, under the name that Paddle gives it, since model libraries read and change them.
    """

    _function: ClassVar[Callable[..., Any]]
    _attribute_prefix = "_"
    _shown = ""  # The settings that printing shows, if not all.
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

    def forward(self, x: Any) -> Any:
        return self._function(x, **self._settings())  # type: ignore[misc]

    def extra_repr(self) -> str:
        known = {"dtype": self._dtype, **self._settings()}
        known["padding"] = known.get("padding", known.get("pad"))
        keys = self._shown.split() or [key for key in self._attributes if key != "name" and known[key] is not None]
        return ", ".join(f"{key}={known[key]}" for key in [*keys, *["name"] * bool(known.get("name"))] if key in known)
