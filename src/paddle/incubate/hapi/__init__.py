"""Where 1.8 kept what became `paddle.vision` and `paddle.callbacks`. They have their 2.x arguments here too."""

from paddle._namespaces import alias as _alias, lazy as _lazy

_alias(f"{__name__}.vision", "paddle.vision")
_alias(f"{__name__}.callbacks", "paddle.hapi.callbacks")

__getattr__ = _lazy(__name__, {})
