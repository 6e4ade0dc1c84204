"""State dicts of 1.4 to 1.6, whose keys are generated names such as `net/Net_0/Conv2D_0.w_0`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from paddle.nn.layer import state
from paddlewheel.core.errors import NotFound

_GENERATED = re.compile(r"/\w+_\d+\.[wb]_\d+$")


def are_in(given: Mapping[str, Any], own: Mapping[str, Any]) -> bool:
    """Whether some key that the layer lacks is such a name."""
    return any(key not in own and _GENERATED.search(str(key)) for key in given)


def _scope_and_number(layer: Any) -> tuple[str, int]:
    stem, _, number = layer.full_name().rpartition("_")
    return stem.removesuffix(f"/{type(layer).__name__}"), int(number) if number.isdigit() else 0


def _old_names(layers: Sequence[Any], keys: Sequence[str]) -> dict[str, str]:
    """By full name, what 1.6 called each layer: its name scope, its class, and a count of those that share both."""
    alike: dict[tuple[str, str], list[Any]] = {}
    for layer in sorted(layers, key=_scope_and_number):  # A scope sorts after that of the layer whose name starts it.
        alike.setdefault((_scope_and_number(layer)[0], type(layer).__name__), []).append(layer)
    names: dict[str, str] = {}
    for (scope, kind), group in alike.items():
        outer = max((name for name in names if scope.startswith(name)), key=len, default="")
        stem = f"{names.get(outer, '')}{scope[len(outer) :]}/{kind}_"
        pattern = re.compile(re.escape(stem) + r"(\d+)")
        saved = sorted({int(found[1]) for key in keys if (found := pattern.match(key))})
        # The count starts above zero where the script made another network first.
        for layer, number in zip(group, saved if len(saved) == len(group) else range(len(group)), strict=True):
            names[layer.full_name()] = f"{stem}{number}"
    return names


def by_path(layers: Sequence[tuple[str, Any]], own: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The state under the keys of `own`. A layer that has yet to make its parameters gets them as `w_0` and `b_0`."""
    keys = [str(key) for key in given]
    names = _old_names([layer for _, layer in layers], keys)
    found, missing, taken = {}, [], set()
    for key, tensor in own.items():
        owner, _, suffix = tensor.name.rpartition(".")
        old = f"{names[owner]}.{suffix}" if owner in names else tensor.name
        if sources := [each for each in (key, old, tensor.name) if each in given]:
            found[key] = given[sources[0]]
            taken.update(sources)
        else:
            missing.append(old)
    for path, layer in layers:
        start = f"{names[layer.full_name()]}."
        if state.is_waiting(layer):
            held = {key.removeprefix(start): given[key] for key in keys if key.startswith(start)}
            held |= {key.rpartition(".")[2]: given[key] for key in keys if key.rpartition(".")[0] == path != ""}
            found |= {f"{path}.{suffix}".removeprefix("."): value for suffix, value in held.items()}
            missing += [] if held else [f"{start}w_0"]
            taken.update(key for key in keys if key.startswith(start))
    rest = {key: value for key, value in given.items() if key not in taken}
    for _, layer in layers:
        inside = tuple(names[layer.full_name()] + mark for mark in "./")
        if hasattr(type(layer), "_build_once") and not layer._built:
            missing += [f"the owner of {key}" for key in map(str, rest) if key.startswith(inside)]
    if missing:
        raise NotFound(
            f"The state has keys of Paddle 1.6 or before, such as {next(filter(_GENERATED.search, keys))}, "
            f"but none was found for {missing[0]} ({len(missing)} in all).",
            hint="Give the layers the name scopes that they were saved with, and call the network once before loading.",
        )
    return rest | found
