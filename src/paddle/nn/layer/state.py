"""Putting saved values into a layer's tensors, or into the scope where they are a program's variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from paddlewheel.core.errors import WrongType
from paddlewheel.runtime import scope
from paddlewheel.values import moving
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.tensor import Tensor, wrap


def _as_tensor(key: str, value: Any) -> Tensor:
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str):  # A pickled (name, array).
        value = value[1]
    if isinstance(value := scope.value_of(value), Tensor):
        return value
    if not hasattr(value, "__array__") and not isinstance(value, list | int | float):
        raise WrongType(f"The state of {key!r} must be a tensor or an array, but got {type(value).__name__}.")
    return wrap(from_numpy(np.asarray(value)))  # No copy, since `store` makes one.


def _fits(given: list[int], wanted: list[int]) -> bool:
    """Scalars had the shape [1] before release 2.5."""
    return given == wanted or sorted([given, wanted]) == [[], [1]]


def matched(
    own: Mapping[str, Tensor], state: Mapping[str, Any]
) -> tuple[list[tuple[Tensor, Tensor]], dict[str, str], list[str]]:
    """Pair each tensor with its value. Also gives the keys that have none, with the reason, and those left over."""
    pairs, missing = [], {}
    if any("._ma_output_scale." in str(key) and key not in own for key in state):
        # Paddle's `ImperativeQuantAware` wraps each layer in one that records the scale of its output. Ours does not.
        state = {key if key in own else key.replace("._layer.", "."): value for key, value in state.items()}
    for key, target in own.items():
        if key not in state:
            missing[key] = f"{key} is not in the given state."
            continue
        value = _as_tensor(key, state[key])
        if _fits(list(value.shape), list(target.shape)):
            pairs.append((target, value))
        else:
            missing[key] = f"{key} has the shape {list(target.shape)}, but the given value has {list(value.shape)}."
    unexpected = [key for key in state if key not in own or key in missing]
    return pairs, missing, [key for key in unexpected if key != "StructuredToParameterName@@"]


def hold_for(layer: Any) -> None:
    """Mark a layer that has yet to make its parameters."""
    vars(layer)["_held_state"] = {}


def is_waiting(layer: Any) -> bool:
    return "_held_state" in vars(layer)


def release(layer: Any) -> dict[str, Any]:
    """What was set for a waiting layer, which then waits no more. 1.6's keys, such as `w_0`, become attributes'."""
    attributes = {each.name.rpartition(".")[2]: key for key, each in layer._parameters.items() if each is not None}
    return {attributes.get(key, key): value for key, value in vars(layer).pop("_held_state").items()}


def hold(layers: Iterable[tuple[str, Any]], state: Mapping[str, Any]) -> tuple[Mapping[str, Any], dict[str, str]]:
    """Give each waiting layer a copy of its values. Returns the others, and the layers that found none."""
    missing = {}
    for path, layer in layers:
        if is_waiting(layer):
            keys, made = {key: str(key).rpartition(".") for key in state}, {*layer._parameters, *layer._buffers}
            own = {key: name for key, (owner, _, name) in keys.items() if owner == path and name not in made}
            layer._held_state.update({name: _as_tensor(key, state[key]).numpy().copy() for key, name in own.items()})
            state = {key: value for key, value in state.items() if key not in own}
            if not own and not made:
                key = path or layer.full_name()
                missing[key] = f"{key} makes its parameters at its first call, and the given state has none for it."
    return state, missing


def keep_for_building(layers: Iterable[tuple[str, Any]], state: Mapping[str, Any], unused: list[str]) -> None:
    """Copy the values that nothing took to the layers above them whose `_build_once` has yet to run."""
    for path, layer in layers:
        if hasattr(type(layer), "_build_once") and not layer._built:
            start = path and f"{path}."
            keys = (key for key in unused if str(key).startswith(start) and hasattr(state[key], "__array__"))
            vars(layer)["_kept_state"] = {key[len(start) :]: _as_tensor(key, state[key]).numpy().copy() for key in keys}


def take_kept(layer: Any) -> None:
    """Give what `_build_once` made the values that were kept for it."""
    if kept := vars(layer).pop("_kept_state", None):
        for target, value in matched(layer.state_dict(use_hook=False), hold(layer.named_modules(), kept)[0])[0]:
            store(target, value)


def store(target: Tensor, value: Tensor) -> None:
    scope.store(target, moving.converted(value, target.dtype, target.shape))
