"""Calling an op by its type: first its inputs, then each attribute's name followed by its value.

This is also `fluid.core.ops`. It offers the ops whose order of inputs and results is beyond doubt.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from paddlewheel.dispatch.op_types import call
from paddlewheel.schema import registry

# Input slots, and then output slots, where they are not just X and perhaps Y or Label, and one result.
_SLOTS = {
    "argsort": "X; Out Indices",
    "conv2d": "Input Filter; Output",
    "dropout": "X; Out Mask",
    "lookup_table_v2": "W Ids; Out",
    "reshape2": "X Shape; Out XShape",
    "softmax_with_cross_entropy": "Logits Label; Softmax Loss",
    "squeeze2": "X; Out XShape",
    "top_k_v2": "X; Out Indices",
    "transpose2": "X; Out XShape",
    "unsqueeze2": "X; Out XShape",
}


def _slots(type_: str) -> list[list[str]] | None:
    if type_ in _SLOTS:
        return [part.split() for part in _SLOTS[type_].split(";")]
    if type_.startswith("_") or registry.find(type_) is None:
        return None
    op, spelling = registry.lookup(type_)
    inputs = [spelling.slot(port.name) for port in op.inputs]
    plain = len(op.results) == 1 and not (op.writes or spelling.unused_before or spelling.unused_after)
    return [inputs, list(spelling.out)] if plain and inputs in (["X"], ["Input"], ["X", "Y"], ["X", "Label"]) else None


def __getattr__(type_: str) -> Callable[..., Any]:
    slots = _slots(type_)
    if slots is None:
        raise AttributeError(f"Paddlewheel has no private entry for the op {type_!r}. Call its public function.")

    def function(*args: Any) -> Any:
        tensors = list(itertools.takewhile(lambda arg: not isinstance(arg, str), args))
        names, values = args[len(tensors) :: 2], args[len(tensors) + 1 :: 2]
        inputs = dict(zip(slots[0][: len(tensors)], tensors, strict=True))
        found = call(type_, inputs, dict(zip(names, values, strict=True)))
        return found[slots[1][0]] if len(slots[1]) == 1 else tuple(map(found.get, slots[1]))

    return function
