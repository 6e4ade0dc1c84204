"""The formats of `paddlewheel convert` that hold just the weights. Each gives a file's content, and lines to print."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats import pickling, recovering, safe_tensors, unpickling
from paddlewheel.formats.model import Model
from paddlewheel.formats.source import Source
from paddlewheel.formats.variables import listed
from paddlewheel.runtime import comparing
from paddlewheel.values.convert import from_numpy

_FOLDED = (
    "a batch norm or a branch that was folded into a convolution before the export cannot be taken out again, and "
    "that convolution's weights fit only a layer that is folded likewise"
)


def _same(back: Sequence[Any], values: Sequence[Any], model: Model) -> str:
    if comparing.largest_difference(back, values):
        raise InvalidArgument(f"The parameters of {model.origin} do not read back as they were written.")
    return f"Its {len(values)} tensors read back the same."


def safetensors(model: Model) -> tuple[bytes, list[str]]:
    """Under the keys of the layer's `state_dict`, where the model has them."""
    keys = {name: model.info.get(name, {}).get("structured_name", name) for name in model.parameters}
    safe_tensors.write(buffer := io.BytesIO(), {keys[name]: value for name, value in model.parameters.items()})
    back = safe_tensors.read(Source.of(buffer.getvalue(), "the converted parameters"))
    return buffer.getvalue(), [_same([back[key] for key in keys.values()], list(model.parameters.values()), model)]


def _shortfalls(found: recovering.Recovered, like: str | None) -> list[str]:
    lines = []
    if len(found.unnamed) == len(found.arrays):
        lines.append(
            "The model does not know the layer's keys, so these are its own names. Give the keys with --like, "
            "or load with set_state_dict(state, use_structured_name=False)."
        )
    elif found.unnamed:
        lines.append(f"These are no part of the layer's state, and keep the model's names: {listed(found.unnamed)}.")
    if found.rounded:
        lines.append(f"{len(found.rounded)} tensors were stored in half precision, and the digits lost stay lost.")
    if found.unused:
        lines.append(f"Kept too, though {like} has no such keys: {listed(found.unused)}.")
    if found.missing:
        lines.append(f"Not recovered, {len(found.missing)} keys that the model does not hold: {listed(found.missing)}.")
        lines.append(f"An export drops the layers that only training uses. Also, {_FOLDED}.")
    else:
        lines.append(
            f"Every key of {like} is there." if like else f"To see what the layer would miss, use --like: {_FOLDED}."
        )
    return lines


def pdparams(model: Model, like: str | None) -> tuple[bytes, list[str]]:
    if not model.parameters:
        raise InvalidArgument(f"{model.origin} has no parameters.")
    found = recovering.recover(model, Path(like) if like else None)
    pickling.dump({**found.arrays, unpickling.NAME_TABLE: found.names}, buffer := io.BytesIO())
    back = unpickling.load(Source.of(buffer.getvalue(), "the converted parameters"))
    read, written = ([from_numpy(each[key]) for key in found.arrays] for each in (back, found.arrays))
    return buffer.getvalue(), [_same(read, written, model), *_shortfalls(found, like)]
