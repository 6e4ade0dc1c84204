"""Made-up inputs for a model, to time it or to compare two forms of it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from paddlewheel.core.errors import EnforceNotMet, InvalidArgument
from paddlewheel.ir import Variable
from paddlewheel.runtime.predictor import Server
from paddlewheel.values.convert import from_numpy, to_numpy
from paddlewheel.values.nested import Ragged, TensorArray, split_lod

_GUESSES = (64, 48, 32, 224, 3, 1)  # For sizes that a model leaves open, in the order in which they are tried.
_OTHER_SIZES = ((3, 37), (2, 96))  # For an open batch size, and for other open sizes.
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


def _samples(server: Server, shapes: Mapping[str, Sequence[int]]) -> Iterator[dict[str, Any]]:
    """One sample, and two more if `shapes` leaves a size open that the model lets vary."""
    yield sample_inputs(server, shapes)
    declared = {name: shapes.get(name) or server.input(name).spec.shape for name in server.input_names}
    for batch, other in _OTHER_SIZES if any(-1 in shape for shape in declared.values()) else ():
        closed = {
            name: [size if size >= 0 else other if axis else batch for axis, size in enumerate(shape)]
            for name, shape in declared.items()
        }
        with contextlib.suppress(NoSample):
            yield sample_inputs(server, closed)


def require_same_results(new: Server, old: Server, shapes: Mapping[str, Sequence[int]]) -> float:
    """Run both on made-up inputs, and return their difference if it is no more than rounding."""
    difference = max(largest_difference(new.run(feeds), old.run(feeds)) for feeds in _samples(old, shapes))
    if difference > max(TOLERANCE, new.tolerance):
        raise InvalidArgument(f"The converted model's outputs differ from the original's by {difference:.3g}.")
    return difference
