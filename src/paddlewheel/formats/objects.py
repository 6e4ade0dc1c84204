"""Nests of tensors and plain values, laid out in a pickle as Paddle lays them out.

A state dict is a dict of arrays and a table of the tensors' names. Elsewhere a tensor is the pair (name, array).
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import numpy as np
import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, Unimplemented, WrongType
from paddlewheel.dispatch import mode
from paddlewheel.formats import pickling
from paddlewheel.formats.pickling import NAMESPACES, SEQUENCES
from paddlewheel.formats.source import MAX_NESTING, Malformed
from paddlewheel.formats.streams import Stored
from paddlewheel.formats.unpickling import NAME_TABLE
from paddlewheel.ir import Program, Variable
from paddlewheel.values.convert import Array, OneElement, from_numpy, to_numpy
from paddlewheel.values.handles import LoDTensor, SelectedRows, handle_of
from paddlewheel.values.nested import Ragged, Rows, split_lod
from paddlewheel.values.tensor import Tensor, wrap


def stored_value(holder: Any) -> Stored:
    """What an eager tensor, a scope's handle or an array holds, without a copy."""
    if isinstance(holder, np.ndarray | np.generic):
        return from_numpy(np.asarray(holder))
    if isinstance(holder, Variable):
        raise InvalidArgument(f"{holder.name!r} is a program's variable, and has no value. Use its get_value().")
    if isinstance(holder, Tensor):
        return Ragged(holder._torch.detach(), holder._lod) if holder._lod else holder._torch.detach()
    if not isinstance(holder, LoDTensor | SelectedRows):
        raise WrongType(f"Expected a tensor or an array, but got {type(holder).__name__}.")
    if (value := holder.read()) is None:
        raise PreconditionNotMet("Cannot save a tensor that holds no data.", hint="Run the startup program first.")
    return value


def as_array(value: Stored) -> Array:
    """The array that stands for a value in a pickle. It shares the value's memory where it can."""
    if isinstance(value, Rows):
        raise Unimplemented("A pickle cannot hold selected rows.", hint="Save them with use_binary_format=True.")
    data, lod = split_lod(value)
    dtype = dtypes.FROM_TORCH[data.dtype]
    if dtypes.as_dtype(dtype.numpy) is not dtype:
        raise Unimplemented(
            f"In a pickle, a {dtype.label} tensor would come back as {dtypes.as_dtype(dtype.numpy).label}.",
            hint="Save it with use_binary_format=True or safetensors=True.",
        )
    if lod:
        warnings.warn("A pickle cannot hold a tensor's LoD. Use use_binary_format=True to keep it.", stacklevel=2)
    return to_numpy(data, copy=False)


def as_tensor(value: Stored, name: str | None = None) -> Tensor:
    data, lod = split_lod(value)
    tensor = wrap(data.to(places.device()))
    tensor._name, tensor._lod = name, lod
    return tensor


def _children(value: Any) -> Any:
    if isinstance(value, NAMESPACES):
        value = vars(value)
    return value.values() if isinstance(value, dict) else value if isinstance(value, SEQUENCES) else None


def _walk(root: Any) -> Iterator[Any]:
    """Everything in a nest, each container once."""
    seen, waiting = set(), [root]
    while waiting:
        if (children := _children(value := waiting.pop())) is None:
            yield value
        elif id(value) not in seen:
            seen.add(id(value))
            yield value
            waiting.extend(children)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Tensor | LoDTensor)


def is_state_dict(obj: Any) -> bool:
    return isinstance(obj, dict) and all(
        _is_tensor(value) or (isinstance(value, dict) and not any(map(_is_tensor, _walk(value))))
        for value in obj.values()
    )


def dump(obj: Any, file: IO[bytes], protocol: int, refused: tuple[type, ...] = ()) -> list[str]:
    """Gives the dotted names of the classes that a load would refuse, as `pickling.dump` does."""
    replaced: dict[int, tuple[Any, Any]] = {}

    def replace(item: Any) -> Any:
        if isinstance(item, (Program, *refused)):
            raise InvalidArgument(f"A {type(item).__name__} cannot be pickled. Save its state_dict() instead.")
        if not isinstance(item, Tensor | LoDTensor | SelectedRows):
            return item
        if isinstance(item, Tensor) and id(item) in replaced:
            return replaced[id(item)][1]
        array = as_array(stored_value(item))
        replaced[id(item)] = item, (item.name, array) if isinstance(item, Tensor) else array
        return replaced[id(item)][1]

    if is_state_dict(obj):
        names = {key: value.name for key, value in obj.items() if isinstance(value, Tensor)}
        plain = {key: as_array(stored_value(value)) if _is_tensor(value) else value for key, value in obj.items()}
        if names or not obj:
            plain[NAME_TABLE] = {**obj.get(NAME_TABLE, {}), **names}
        obj = plain
    return pickling.dump(obj, file, protocol, replace)


def snapshot(obj: Any) -> Any:
    """A copy of a nest whose tensors are in host memory, and safe from whatever happens to the originals."""
    memo = {}
    for item in _walk(obj):
        if isinstance(item, Tensor):
            memo[id(item)] = twin = wrap(split_lod(stored_value(item))[0].to("cpu", copy=True))
            twin.name, twin._lod = item.name, item._lod
    return copy.deepcopy(obj, memo)


def _is_numeric(value: Any) -> bool:
    return type(value) in (np.ndarray, OneElement) and value.dtype.kind in "biufc" and value.dtype.char not in "gG"


def _is_pair(value: Any) -> bool:
    return type(value) is tuple and len(value) == 2 and isinstance(value[0], str) and _is_numeric(value[1])


def restore(loaded: Any, make: Callable[[Array, str | None], Any], keep_name_table: bool = False) -> Any:
    """Put `make(array, name)` wherever an unpickled nest stands for a tensor."""
    if isinstance(loaded, dict) and isinstance(names := loaded.get(NAME_TABLE), Mapping):
        for key, name in names.items():
            if _is_numeric(loaded.get(key)):
                loaded[key] = make(loaded[key], name if isinstance(name, str) else None)
        if not keep_name_table:
            del loaded[NAME_TABLE]
        return loaded
    stands_for_tensor = _is_pair if any(map(_is_pair, _walk(loaded))) else _is_numeric
    done: dict[int, tuple[Any, Any]] = {}

    def visit(value: Any, depth: int) -> Any:
        if id(value) in done:
            return done[id(value)][1]
        if stands_for_tensor(value):
            made = make(value[1], value[0]) if isinstance(value, tuple) else make(value, None)
        elif _children(value) is None:
            return value
        elif depth > MAX_NESTING:
            raise Malformed(f"its containers are nested more than {MAX_NESTING} deep")
        elif isinstance(value, tuple):
            items = [visit(item, depth + 1) for item in value]
            same = all(new is old for new, old in zip(items, value, strict=True))
            made = value if same else getattr(value, "_make", tuple)(items)
        else:
            done[id(value)] = value, value
            holder: Any = vars(value) if isinstance(value, NAMESPACES) else value
            for key, item in list(holder.items() if isinstance(holder, dict) else enumerate(holder)):
                holder[key] = visit(item, depth + 1)
            return value
        done[id(value)] = value, made
        return made

    return visit(loaded, 0)


def presented(value: Stored, name: str | None, *, as_numpy: bool) -> Any:
    """A loaded value as scripts get it: an array, an eager tensor, or in static mode a handle."""
    if as_numpy and not isinstance(value, Rows):
        return to_numpy(split_lod(value)[0], copy=False)
    return handle_of(value) if mode.is_static() or isinstance(value, Rows) else as_tensor(value, name)


def converted(value: Any, target: dtypes.DType) -> Any:
    """A floating value in another floating type. Other values stay as they are."""
    data, lod = split_lod(value)
    if not isinstance(data, torch.Tensor) or not data.is_floating_point():
        return value
    return Ragged(data.to(target.torch), lod) if lod else data.to(target.torch)
