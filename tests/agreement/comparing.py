"""Holding each way of running a network to the reference, within what rounding can explain."""

import copy
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from agreement import fluid_networks, layer_networks
from agreement.drawing import Numbers, Results

import paddle

FAMILIES = {"fluid": fluid_networks, "layer": layer_networks}
SHAKES = 4


def disagreement(got: Results, want: Results, nearby: list[Results]) -> str | None:
    """The first result that is further from `want` than the results for slightly other numbers explain."""
    for key in (key for key in want if key in got):
        one, other = np.asarray(got[key], "float64"), np.asarray(want[key], "float64")
        if one.shape != other.shape and one.size * other.size != 1:
            return f"{key}: the shape is {list(one.shape)}, not {list(other.shape)}"
        finite = np.isfinite(other)
        if not finite.all() and not key.startswith("output"):
            break  # Training has diverged, and what follows means nothing.
        if np.isfinite(one.reshape(other.shape)[~finite]).any():
            return f"{key}: a value that is not finite has become finite"
        slack = max((np.abs(each[key] - other)[finite].max(initial=0) for each in nearby), default=0)
        limit = 1e-3 * np.abs(other[finite]).max(initial=0.01) + 30 * slack
        if (gap := np.abs(one.reshape(other.shape) - other)[finite].max(initial=0)) > limit or np.isnan(gap):
            return f"{key}: off by {gap:.3g}, and {limit:.3g} is allowed"
    return None if got.keys() & want.keys() else "nothing to compare"


def verdicts(name: str, seed: int, show: bool = False) -> Iterator[tuple[str, str, str]]:
    """For each path its name, one of agreed, refused, wrong and raised, and the details."""
    family = FAMILIES[name]
    paddle.disable_static()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        case, nearby = family.Case(seed, Path(folder)), []
        if show:
            print(case.source)
        try:
            want = family.REFERENCE(case)
        except Exception as error:
            yield family.REFERENCE.__name__, "raised", repr(error)[:400]
            return
        for path in family.PATHS:
            try:
                got = path(case)
            except NotImplementedError as error:
                yield path.__name__, "refused", str(error)[:400]
                continue
            except Exception as error:
                yield path.__name__, "raised", repr(error)[:400]
                continue
            while (problem := disagreement(got, want, nearby)) and len(nearby) < SHAKES:
                twin = copy.copy(case)
                twin.numbers = Numbers(seed, len(nearby) + 1)
                nearby.append(family.REFERENCE(twin))
            yield path.__name__, "wrong" if problem else "agreed", problem or ""
