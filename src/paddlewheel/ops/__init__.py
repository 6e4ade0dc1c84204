"""The ops, one module for each family. Import a family by its name; the rest load when a program first needs them."""

import importlib
import pkgutil

from paddlewheel.schema import registry


def _load_all() -> None:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)


registry.defer(_load_all)
