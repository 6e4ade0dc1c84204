"""Making a layer function of an op's type."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from paddle.base.legacy import legacy_layer
from paddle.base.spelled import activated, call
from paddlewheel.dispatch import mode
from paddlewheel.schema import registry
from paddlewheel.values.tensor import Tensor


def generate_layer_fn(op_type: str) -> Callable[..., Tensor]:
    """A function whose inputs are the op's slots in snake case, and whose other keywords are its attributes."""
    op, spelling = registry.lookup(op_type)
    slots = {
        re.sub(r"(?<=.)([A-Z])", r"_\1", slot).lower(): slot for slot in map(spelling.slot, (p.name for p in op.inputs))
    }

    def function(*args: Any, name: str | None = None, act: str | None = None, **keywords: Any) -> Tensor:
        given = {**dict(zip(slots, args, strict=False)), **keywords}
        inputs = {slot: given.pop(key, None) for key, slot in slots.items()}
        with mode.named(op_type, name):
            return activated(call(op_type, inputs, given)[spelling.out[0]], act)

    function.__name__ = op_type
    return legacy_layer(function)


generate_activation_fn = generate_layer_fn
