"""The state dict of the layer that a saved model was exported from, as far as the model still holds it."""

from __future__ import annotations

import collections
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats import objects, unpickling
from paddlewheel.formats.model import Model
from paddlewheel.formats.source import PICKLE, opened
from paddlewheel.formats.variables import listed
from paddlewheel.values.convert import Array

_FROZEN = ("fake_dequantize_max_abs", "fake_channel_wise_dequantize_max_abs")


@dataclass
class Recovered:
    """`arrays` and the model's `names` for them are by key. The lists say what falls short of the layer's own state."""

    arrays: dict[str, Array] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    unnamed: list[str] = field(default_factory=list)  # Keys that are just the model's names.
    missing: list[str] = field(default_factory=list)  # Keys of the layer that the model has nothing for.
    unused: list[str] = field(default_factory=list)  # Keys that the layer has no place for.
    rounded: list[str] = field(default_factory=list)  # Keys that were widened from half precision.


def _read_state(path: Path) -> tuple[dict[str, Array], Mapping[str, str]]:
    with opened(path) as source:
        state = unpickling.load(source) if source.kind is PICKLE else None
    items = state.items() if isinstance(state, dict) else ()
    if not (arrays := {key: value for key, value in items if isinstance(value, np.ndarray)}):
        raise InvalidArgument(f"{path} should hold a layer's state dict, from paddle.save(layer.state_dict(), ...).")
    table = state.get(unpickling.NAME_TABLE)  # type: ignore[union-attr]
    return arrays, {key: name for key, name in table.items() if key in arrays} if isinstance(table, dict) else {}


def _plain(name: str) -> str:
    return re.sub(r"(_deepcopy_\d+)+$", "", name)


def _renumbered(names: set[str]) -> dict[str, Any]:
    """Generated names count the layers that a process has made. This counts, for each kind, only those among them."""
    parts = {name: re.fullmatch(r"(.+)_(\d+)(\.\w+)", name) for name in names}
    numbers = collections.defaultdict(set)
    for part in filter(None, parts.values()):
        numbers[part[1]].add(int(part[2]))
    ranks = {kind: {number: rank for rank, number in enumerate(sorted(each))} for kind, each in numbers.items()}
    return {name: (part[1], ranks[part[1]][int(part[2])], part[3]) if part else name for name, part in parts.items()}


def _by_table(model: Model, table: Mapping[str, str], path: Path) -> dict[str, str]:
    """The model's name for each key. Generated names that overlap only in part could pair the wrong layers."""
    ours = {name: name for name in model.parameters}
    if len(set(map(_plain, ours))) == len(ours) and ours.keys().isdisjoint(table.values()):
        ours = {_plain(name): name for name in ours}
    theirs = set(table.values())
    weights = {name for name in ours if re.search(r"\.[wb]_\d+$", name)} | (theirs & ours.keys())
    if weights and weights <= theirs:
        return {key: ours[name] for key, name in table.items() if name in ours}
    by_rank, ranks = {rank: ours[name] for name, rank in _renumbered(weights).items()}, _renumbered(theirs)
    if theirs and set(ranks.values()) == by_rank.keys():
        return {key: by_rank[ranks[name]] for key, name in table.items()}
    raise InvalidArgument(
        f"The tensors of {model.origin} cannot be paired with the keys of {path}: "
        + (f"that has no {listed(sorted(weights - theirs or ours))}." if theirs else "that has no table of names."),
        hint="Build the layer as the export did, in a new process, and save its state_dict() with paddle.save.",
    )


def _require_floats(model: Model) -> None:
    for each in model.program.all_operations():
        if each.type in _FROZEN or (each.type == "dequantize_linear" and each.input("X")[0] in model.parameters):
            raise InvalidArgument(f"The weights of {model.origin} are quantized, so they are no longer the layer's.")


def _widened(model: Model) -> set[str]:
    casts = (each for each in model.program.all_operations() if each.type == "cast")
    return {each.input("X")[0] for each in casts if each.attr("out_dtype") == dtypes.float32.value}


def recover(model: Model, like: Path | None = None) -> Recovered:
    """`like` is a state dict of the same layer, with any values. It gives the keys, and shows what is lost."""
    _require_floats(model)
    keys = {name: model.info.get(name, {}).get("structured_name") or name for name in model.parameters}
    result = Recovered(names={key: name for name, key in keys.items()})
    if len(result.names) < len(keys):
        shared = [key for key, count in collections.Counter(keys.values()).items() if count > 1]
        raise InvalidArgument(f"{model.origin} gives several of its tensors the keys {listed(shared)}.")
    wanted, table = _read_state(like) if like else ({}, {})
    if like is None:
        result.unnamed = [key for key, name in result.names.items() if key == name]
    else:
        found = {key: result.names[key] for key in wanted if key in result.names}
        tied = {table[key]: name for key, name in found.items() if key in table}
        found |= {key: tied[name] for key, name in table.items() if name in tied and key not in found}
        has_keys = any(key != name for name, key in keys.items())
        result.names = found if found and (has_keys or not table) else _by_table(model, table, like)
        result.missing = [key for key in wanted if key not in result.names]
        spare = sorted(keys.keys() - set(result.names.values()))
        result.unused = [name if keys[name] in wanted else keys[name] for name in spare]
        result.names |= zip(result.unused, spare, strict=True)
    widened = _widened(model)
    for key, name in result.names.items():
        value: Any = model.parameters[name]
        is_half = getattr(value, "dtype", None) in (dtypes.float16.torch, dtypes.bfloat16.torch)
        if is_half and (wanted[key].dtype == np.float32 if key in wanted else name in widened):
            value = value.float()
            result.rounded.append(key)
        array = result.arrays[key] = objects.as_array(value)
        if key in wanted and array.shape != wanted[key].shape:
            if array.size != 1 or wanted[key].size != 1:
                raise InvalidArgument(
                    f"{key!r} has the shape {list(wanted[key].shape)} in {like}, "
                    f"but {name!r} has {list(array.shape)} in {model.origin}."
                )
            result.arrays[key] = array.reshape(wanted[key].shape)
    return result
