"""The pickle of an automatic checkpoint. A tensor is stored as its bytes, so that every type comes back as it was."""

from __future__ import annotations

import io
import pickle
from typing import IO, Any

import numpy as np
import torch

from paddlewheel.checkpoint import survey
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats import objects, pickling, unpickling
from paddlewheel.formats.source import Source
from paddlewheel.values.convert import raw_bytes
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.tensor import Tensor, wrap

_TENSOR = ("paddlewheel", "Tensor")


class Unreadable(InvalidArgument):
    """What was to be saved could not be loaded again."""


def _packed(value: Any) -> Any:
    if isinstance(value, LoDTensor):
        value = objects.as_tensor(objects.stored_value(value))
    if not survey.is_eager(value):
        return value
    data = value._torch.detach().as_subclass(torch.Tensor)
    fields = {"dtype": value.dtype.label, "shape": value.shape, "name": value._name, "bytes": raw_bytes(data)}
    return pickling.Foreign(*_TENSOR, fields)


def _unpacked(fields: dict[str, Any]) -> Tensor:
    dtype, data = dtypes.as_dtype(fields["dtype"]).torch, np.require(fields["bytes"], requirements=["W", "A"])
    flat = torch.from_numpy(data).view(dtype) if data.size else torch.empty(0, dtype=dtype)
    tensor = wrap(flat.reshape(fields["shape"]))
    tensor._name = fields["name"]
    return tensor


def dump(value: Any, file: IO[bytes]) -> None:
    try:
        refused = pickling.dump(value, file, 4, _packed)
    except (pickle.PicklingError, InvalidArgument, TypeError, AttributeError, NotImplementedError) as error:
        raise Unreadable(str(error)) from error
    if refused:
        raise Unreadable(f"it holds a {refused[0]}, and loading never runs code from a file")


def objection(value: Any) -> str | None:
    """Why `dump` refuses a value, if it does."""
    try:
        dump(value, io.BytesIO())
    except Unreadable as error:
        return str(error)
    return None


def load(source: Source) -> Any:
    return unpickling.load(source, known={".".join(_TENSOR): unpickling.StandIn.using(_unpacked)})
