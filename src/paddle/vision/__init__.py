"""Image models, data sets and transforms. Each part is imported when it is first used."""

import importlib
from typing import Any

from paddle._core.importer import lazy as _lazy

_find = _lazy(__name__, {"paddle.vision.image": "get_image_backend image_load set_image_backend"})


def __getattr__(name: str) -> Any:
    """Paddle 2.0 also had the members of the three main parts here."""
    try:
        return _find(name)
    except AttributeError:
        for part in () if name.startswith("_") else ("models", "transforms", "datasets"):
            if hasattr(module := importlib.import_module(f"{__name__}.{part}"), name):
                return getattr(module, name)
        raise
