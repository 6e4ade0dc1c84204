"""Finding out which parameter saved optimizer state belongs to.

Keys are made of generated names, such as `linear_0.w_0_moment1_0`, and those change when a model is built again.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir import Variable
from paddlewheel.ops import conditioning
from paddlewheel.runtime.scope import global_scope
from paddlewheel.values.tensor import Tensor

NO_ACCUMULATORS = ("LR_Scheduler", "master_weights", "global_step", "StructuredToParameterName@@")
Owners = dict[str, dict[str, Any]]


class StateMismatch(InvalidArgument, AssertionError):
    """Saved state does not fit the optimizer."""


def by_owner(saved: Mapping[str, Any], slots: Sequence[str], masters: Iterable[str]) -> tuple[Owners, dict[str, Any]]:
    """Sort values by parameter name and slot. Also returns the ones whose keys name no slot."""
    pattern = re.compile(rf"(.+?)(?:_fp32_master_\d+)?_({'|'.join(map(re.escape, slots))})_\d+")
    owners: Owners = {}
    rest = {}
    for key, value in saved.items():
        if slots and (found := pattern.fullmatch(key)):
            owners.setdefault(found[1], {})[found[2]] = value
        else:
            rest[key] = value
    for name in () if slots else masters:
        owners[name] = {}
    return owners, rest


def match(owners: Owners, params: Sequence[Tensor], slots: Sequence[str]) -> dict[Tensor, str]:
    """The saved name of each parameter that has state."""
    for owner, values in owners.items():
        if missing := [slot for slot in slots if slot not in values]:
            raise StateMismatch(f"The state of {owner!r} lacks {missing}. Is it another optimizer's?")
    names = {param.name for param in params}
    trainable = [param for param in params if not param.stop_gradient]
    if names >= owners.keys() or owners.keys() >= {param.name for param in trainable}:
        return {param: param.name for param in params if param.name in owners}
    for candidates in (trainable, params):
        if len(candidates) == len(owners):
            return dict(zip(candidates, owners, strict=True))
    stranger = next(owner for owner in owners if owner not in names)
    raise StateMismatch(
        f"The state is for {len(owners)} parameters, among them {stranger!r}, but the optimizer has "
        f"{len(trainable)}, and none of that name.",
        hint="Build the model under paddle.utils.unique_name.guard(), so that it gets the same names each time.",
    )


def fill(accumulator: Tensor, value: Any, key: str) -> None:
    source = value if isinstance(value, Tensor) else Tensor(np.asarray(value))
    if list(source.shape) != list(accumulator.shape):
        raise StateMismatch(
            f"The state {key!r} has the shape {list(source.shape)}, "
            f"but {accumulator.name!r} needs {list(accumulator.shape)}."
        )
    if isinstance(accumulator, Variable):
        global_scope().var(accumulator.name).get_tensor().set(source.numpy())
    else:
        conditioning.copy_into_([accumulator], [source])
