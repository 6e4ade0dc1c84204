"""Made-up inputs for a model, to time it or to compare two forms of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from paddlewheel.core.errors import EnforceNotMet, InvalidArgument
from paddlewheel.ir import Variable
from paddlewheel.runtime.predictor import Server
from paddlewheel.values.convert import from_numpy, to_numpy
from paddlewheel.values.nested import Ragged, TensorArray, split_lod

_GUESSES = (64, 48, 32, 224, 3, 1)  # For sizes that a model leaves open, in the order in which they are tried.
TOLERANCE = 1e-3  # Of the largest value in an output.


class NoSample(InvalidArgument):
    """The model runs on none of the inputs that could be made up for it."""


def _sample(variable: Variable, shape: Sequence[int] | None, guess: int, random: np.random.Generator) -> Any:
    shape = shape or [size if size >= 0 else guess if axis else 1 for axis, size in enumerate(variable.shape)]
    values = random.uniform(-1, 1, shape) if variable.dtype.is_inexact else random.integers(0, 2, shape)
    data = from_numpy(np.asarray(values)).to(variable.dtype.torch)
    levels = variable.lod_level
    return Ragged(data, ((0, 1),) * (levels - 1) + ((0, len(data)),)) if levels else data


def sample_inputs(server: Server, shapes: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """Seeded random inputs that the model runs on, in these shapes or else with a batch of one."""
    for name in shapes:
        server.input(name)
    for guess in _GUESSES:
        random = np.random.default_rng(0)
        feeds = {name: _sample(server.input(name), shapes.get(name), guess, random) for name in server.input_names}
        try:
            server.run(feeds)
        except EnforceNotMet as error:
            failure = error
        else:
            return feeds
    raise NoSample(f"The model does not run on made-up inputs. {failure}", hint="Give the shape of each input.")


def _arrays(outputs: Sequence[Any]) -> list[Any]:
    items = (item for each in outputs for item in (each if isinstance(each, TensorArray) else [each]))
    return [to_numpy(split_lod(item)[0].double()) for item in items]


def largest_difference(got: Sequence[Any], want: Sequence[Any]) -> float:
    """Between two runs' outputs, relative to the largest value of each output or to 1. Infinite if shapes differ."""
    ours, theirs = _arrays(got), _arrays(want)
    if [each.shape for each in ours] != [each.shape for each in theirs]:
        return float("inf")
    worst = 0.0
    for one, other in zip(ours, theirs, strict=True):
        differs = ~((one == other) | (np.isnan(one) & np.isnan(other)))
        gap = np.nan_to_num(np.abs(one[differs] - other[differs]), nan=np.inf, posinf=np.inf).max(initial=0)
        worst = max(worst, gap / np.abs(other[np.isfinite(other)]).max(initial=1))
    return float(worst)


def require_same_results(new: Server, old: Server, shapes: Mapping[str, Sequence[int]]) -> float:
    """Run both on one sample, and return their difference if it is no more than rounding."""
    feeds = sample_inputs(old, shapes)
    difference = largest_difference(new.run(feeds), old.run(feeds))
    if difference > TOLERANCE:
        raise InvalidArgument(f"The converted model's outputs differ from the original's by {difference:.3g}.")
    return difference
