"""Finding out which parameter saved optimizer state belongs to, and whether all of it is there.

Keys are made of generated names, such as `linear_0.w_0_moment1_0`, and those change when a model is built again.
Their order says nothing: Paddle lists parameters as each first had a gradient.
"""

from __future__ import annotations

import collections
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paddle.nn import Layer
from paddlewheel.checkpoint import tracking
from paddlewheel.core.errors import BadValue
from paddlewheel.dispatch import beside, mode
from paddlewheel.formats.variables import listed
from paddlewheel.ops.optimizers import gradients
from paddlewheel.parallel import sharding
from paddlewheel.runtime import scope
from paddlewheel.values.tensor import Tensor

NO_ACCUMULATORS = ("LR_Scheduler", "master_weights", "global_step", "StructuredToParameterName@@")
OTHER_NAME = "_other_name"  # A parameter of `jit.load` has Paddle's name or ours, and state may have the other.
_LOADED = re.compile(r"loaded_\d+\.")
Owners = dict[str, dict[str, Any]]
_SAME_NAMES = "Build the model under paddle.utils.unique_name.guard(), so that it gets the same names each time."


def by_owner(
    saved: Mapping[str, Any], slots: Sequence[str], masters: Iterable[str], own_keys: Collection[str]
) -> tuple[Owners, dict[str, Any]]:
    """Sort values by parameter name and slot. Also returns the ones whose keys name no slot.

    Where several optimizers of one parameter were saved together, `own_keys` tells which is meant.
    """
    pattern = re.compile(rf"(.+?)(?:_fp32_master_\d+)?_({'|'.join(map(re.escape, slots))})_\d+")
    keys: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
    rest = {}
    for key, value in saved.items():
        if slots and (found := pattern.fullmatch(key)):
            keys[found[1], found[2]].append(key)
        else:
            rest[key] = value
    owners: Owners = {name: {} for name in (() if slots else masters)}
    for (owner, slot), rivals in keys.items():
        meant = rivals if len(rivals) == 1 else [key for key in rivals if key in own_keys]
        if len(meant) != 1:
            raise BadValue(f"The state has {rivals}, which are those of several optimizers.", "Keep one of each.")
        owners.setdefault(owner, {})[slot] = saved[meant[0]]
    return owners, rest


def _by_kind(names: Iterable[str]) -> dict[str, list[str]]:
    """Names that differ only in their counters, in the order in which they were generated."""
    kinds = collections.defaultdict(list)
    for name in sorted(names, key=lambda name: list(map(int, re.findall(r"\d+", name)))):
        kinds[re.sub(r"_deepcopy_\d+|(?<=_)\d+(?![^._])", "", name)].append(name)
    return kinds


def _renamed(old: Iterable[str], new: Iterable[str]) -> dict[str, str] | None:
    """The old name for each new one, if building the same model again can have changed the one into the other."""
    before, after = _by_kind(old), _by_kind(new)
    if {kind: len(names) for kind, names in before.items()} != {kind: len(names) for kind, names in after.items()}:
        return None
    return {name: former for kind in after for name, former in zip(after[kind], before[kind], strict=True)}


def match(owners: Owners, params: Sequence[Tensor], slots: Sequence[str]) -> dict[Tensor, str]:
    """The saved name of each parameter that has state."""
    for owner, values in owners.items():
        if missing := [slot for slot in slots if slot not in values]:
            raise BadValue(f"The state of {owner!r} lacks {missing}. Is it another optimizer's?")
    own = {param: param.name for param in params}
    other = {param: vars(param).get(OTHER_NAME, param.name) for param in params}
    has_ours = any(map(_LOADED.match, owners))
    named = own if has_ours == any(map(_LOADED.match, own.values())) else other
    names, trainable = set(named.values()), {name for param, name in named.items() if not param.stop_gradient}
    if names >= owners.keys() or owners.keys() >= trainable:
        return {param: name for param, name in named.items() if name in owners}
    if former := _renamed(owners, trainable) or _renamed(owners, names):
        return {param: former[name] for param, name in named.items() if name in former}
    stranger = next(owner for owner in owners if owner not in names)
    raise BadValue(
        f"The state is for {len(owners)} parameters, among them {stranger!r}, but the optimizer has "
        f"{len(trainable)}, and none of that name.",
        hint=_SAME_NAMES,
    )


def _sample(param: Tensor) -> bytes:
    """A few of the weights, by which a copy of them is known."""
    if sharding.is_sharded(param):
        return b""
    with mode.eager():
        flat = beside.untracked(param).reshape([-1])
        return bytes(flat[:: math.prod(param.shape) // 8 + 1].astype("float32").numpy().tobytes())


def note_saved(params: Iterable[Tensor]) -> None:
    """Remember the weights that go with state that is being saved. They may have changed when it is loaded."""
    for param in beside.eager_tensors(params):
        if sample := _sample(param):
            param._saved_samples = getattr(param, "_saved_samples", frozenset()) | {sample}


def _live_samples(names: Collection[str]) -> dict[str, set[bytes]]:
    """For each of these names that a live parameter has, samples of its weights now and when it was saved."""
    samples: dict[str, set[bytes]] = collections.defaultdict(set)
    for holder in tracking.alive() if names else ():
        held = vars(holder)
        own = held.get("_parameters", {}).values() if isinstance(holder, Layer) else ()
        for param in beside.eager_tensors(holder._all_parameters() if "_param_groups" in held else own):
            if param.name in names and (sample := _sample(param)):
                samples[param.name] |= {sample, *getattr(param, "_saved_samples", ())}
    return samples


@dataclass
class Doubts:
    """What only the first step after loading can settle, since weights may be loaded later and gradients come later.

    `absent` has the trainable parameters without saved state, which is right only for those that had no gradient.
    `heirs` has those that took state under the name of another live parameter, which is right only for its copy.
    """

    absent: set[Tensor] = field(default_factory=set)
    heirs: dict[Tensor, tuple[str, set[bytes]]] = field(default_factory=dict)

    @classmethod
    def about(cls, params: Sequence[Tensor], matched: Mapping[Tensor, str]) -> Doubts:
        eager = beside.eager_tensors(params)
        live = _live_samples(set(matched.values()) - {param.name for param in params})
        return cls(
            {param for param in eager if matched and not param.stop_gradient and param not in matched},
            {param: (name, live[name]) for param in eager if (name := matched.get(param, "")) in live},
        )

    def settle(self, updated: Sequence[Tensor]) -> None:
        if lacking := [param.name for param in updated if param in self.absent]:
            raise BadValue(
                f"The loaded optimizer state has nothing for {listed(lacking)}, so it is not a whole checkpoint.",
                hint="If they had never had a gradient, set their stop_gradient to True while the state is loaded.",
            )
        for param, (name, samples) in self.heirs.items():
            if (sample := _sample(param)) and sample not in samples:
                raise BadValue(
                    f"The loaded optimizer state is that of {name!r}, another parameter of this process, and "
                    f"{param.name!r} does not hold its weights.",
                    hint=f"Is it another model's state? If not: {_SAME_NAMES}",
                )


def require_shape(value: Any, shape: Sequence[int], key: str, name: str) -> None:
    found = list(value.shape if isinstance(value, Tensor) else np.asarray(value).shape)
    if found != list(shape):
        raise BadValue(f"The state {key!r} has the shape {found}, but {name!r} needs {list(shape)}.")


def fill(accumulator: Tensor, value: Any, key: str) -> None:
    require_shape(value, accumulator.shape, key, accumulator.name)
    source = value if isinstance(value, Tensor) else Tensor(np.asarray(value))
    scope.store(accumulator, source, lambda target, value: gradients.copy_into_([target], [value]))


def take(held: dict[str, Any], name: str) -> Any:
    """Remove from `held` the value for the accumulator `name`, whose last counter may differ, or give None."""
    stem = name.rpartition("_")[0]
    keys = [name] if name in held else [key for key in held if key.rpartition("_")[0] == stem]
    return held.pop(keys[0]) if len(keys) == 1 else None
