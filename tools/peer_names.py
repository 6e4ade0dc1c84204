"""Print the public module paths, names and class members of the `paddle` that this interpreter imports.

Run it with a real Paddle, from 1.8 on. `tests/paddle/test_surface.py` takes the output.
"""

import contextlib
import inspect
import sys
from pathlib import Path

import paddle

DUNDERS_OF_EVERY_CLASS = {*dir(object), "__dict__", "__module__", "__weakref__", "__annotations__", "__slots__"}


def is_paddles(value):
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return not isinstance(home, str) or home.startswith("paddle")


def members(kind):
    for name, value in vars(kind).items():
        is_operator = name.startswith("__") and name not in DUNDERS_OF_EVERY_CLASS and callable(value)
        if is_operator or not name.startswith("_"):
            yield name


def names():
    root = Path(paddle.__file__).parent
    for file in root.rglob("*.py"):
        yield ".".join(file.relative_to(root.parent).with_suffix("").parts).replace(".__init__", "")
    for module in ("fluid", "incubate", "distributed.fleet", "static.quantization", "utils.cpp_extension"):
        with contextlib.suppress(ImportError):
            __import__("paddle." + module)
    for path, module in list(sys.modules.items()):
        if path.split(".")[0] == "paddle":
            for name, value in list(vars(module).items()):
                if not name.startswith("_") and is_paddles(value):
                    yield f"{path}:{name}"
                    if inspect.isclass(value):
                        yield from (f"{path}:{name}.{member}" for member in members(value))


if __name__ == "__main__":
    print("\n".join(sorted(set(names()))))
