"""Telling a name that Paddle has and Paddlewheel lacks from a slip of the pen."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import NamedTuple

OUT_OF_SCOPE = {
    "vendor": "vendor accelerators (XPU, IPU, NPU, MLU and custom devices)",
    "compiler": "TensorRT, CINN and the switches of Paddle's own oneDNN passes",
    "ps": "parameter servers, with their transpilers, datasets and RPC",
}


class Name(NamedTuple):
    releases: list[str]
    scope: str  # "in", or a key of OUT_OF_SCOPE.


@functools.cache
def paddle_names() -> dict[str, Name]:
    """The public names of Paddle 1.8.5, 2.6.2 and 3.3.1."""
    lines = Path(__file__).with_name("names.tsv").read_text(encoding="utf-8").splitlines()
    return {name: Name(releases.split(), scope) for name, releases, scope in (line.split("\t") for line in lines)}


def missing(module: str, name: str) -> AttributeError:
    """The error for an attribute that a module lacks."""
    message = f"module {module!r} has no attribute {name!r}"
    known = None if name.startswith("_") else paddle_names().get(f"{module}.{name}")
    if known is not None:
        why = f"leaves out {OUT_OF_SCOPE[known.scope]}" if known.scope in OUT_OF_SCOPE else "does not implement it"
        message += f": it is part of Paddle {' and '.join(known.releases)}, but Paddlewheel {why}"
    return AttributeError(message)
