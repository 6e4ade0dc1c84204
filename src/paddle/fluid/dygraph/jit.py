"""`paddle.jit` under the names that it had in Paddle 1.x and early 2.x."""

from __future__ import annotations

from typing import Any

from paddle.jit import (
    ProgramTranslator,
    TracedLayer,
    TranslatedLayer,
    load as load,
    not_to_static,
    save as save,
    set_code_level as set_code_level,
    set_verbosity as set_verbosity,
    to_static,
)
from paddle.jit.api import dygraph_to_static_func
from paddle.jit.dy2static import convert_to_static as convert_to_static
from paddlewheel.core import nests
from paddlewheel.core.errors import WrongType
from paddlewheel.values.tensor import Tensor

__all__ = [
    "ProgramTranslator", "TracedLayer", "TranslatedLayer", "declarative", "dygraph_to_static_func", "not_to_static",
]  # fmt: skip

declarative = to_static


def extract_vars(inputs: Any) -> list[Tensor]:
    """The tensors in a nest of lists and tuples."""
    found = nests.flatten(inputs)
    if not all(isinstance(each, Tensor) for each in found):
        raise WrongType(f"`inputs` must hold only tensors, but it holds {[type(each).__name__ for each in found]}.")
    return found
