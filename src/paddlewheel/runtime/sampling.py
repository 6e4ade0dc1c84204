"""Inputs for a model, made up or from a file, to time it or to compare two forms of it."""

from __future__ import annotations

import itertools
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from paddlewheel.core.errors import EnforceNotMet, InvalidArgument
from paddlewheel.ir import Variable
from paddlewheel.runtime import comparing
from paddlewheel.runtime.predictor import Server
from paddlewheel.values.convert import Array, from_numpy
from paddlewheel.values.nested import Ragged, split_lod

Shapes = Mapping[str, Sequence[int]]
_GUESSES = (64, 48, 32, 224, 3, 1)  # For sizes that a model leaves open, in the order in which they are tried.
_STRIDE = 32  # Detectors take multiples of it.


class NoSample(InvalidArgument):
    """The model runs on none of the inputs that could be made up for it."""


class Sample(NamedTuple):
    feeds: dict[str, Any]
    outputs: list[Any]

    @property
    def shapes(self) -> dict[str, list[int]]:
        return {name: list(split_lod(value)[0].shape) for name, value in self.feeds.items()}


def _one_sequence(variable: Variable, data: Any) -> Any:
    levels = variable.lod_level
    return Ragged(data, ((0, 1),) * (levels - 1) + ((0, len(data)),)) if levels else data


def _made_up(server: Server, shapes: Shapes) -> Sample:
    """The inputs in which PaddleDetection describes an image get values that fit the image."""
    random, feeds = np.random.default_rng(0), {}
    size = [*next((shape[2:] for shape in shapes.values() if len(shape) == 4), ())]
    described = {"scale_factor": [1, 1], "im_shape": size, "im_size": size, "im_info": [*size, 1]} if size else {}
    for name, shape in shapes.items():
        variable = server.input(name)
        values = random.uniform(-1, 1, shape) if variable.dtype.is_inexact else random.integers(0, 2, shape)
        if name in described and len(shape) == 2:
            values = np.tile([*described[name], *[1] * shape[1]][: shape[1]], (shape[0], 1))
        feeds[name] = _one_sequence(variable, from_numpy(np.asarray(values)).to(variable.dtype.torch))
    return Sample(feeds, server.run(feeds))


def _is_finite(sample: Sample) -> bool:
    dense = (split_lod(each)[0] for each in sample.outputs)
    return all(each.isfinite().all() for each in dense if isinstance(each, torch.Tensor))


def _closed(declared: Shapes, batch: int, size: int, growth: Sequence[int] = ()) -> dict[str, list[int]]:
    """`growth` is added to the open sizes of each input, from the last one back."""
    closed = {}
    for name, shape in declared.items():
        axes = [axis for axis in reversed(range(1, len(shape))) if shape[axis] < 0]
        more = dict(zip(axes, growth, strict=False))
        closed[name] = [n if n >= 0 else size + more.get(axis, 0) if axis else batch for axis, n in enumerate(shape)]
    return closed


def samples(server: Server, shapes: Shapes, most: int = 3) -> Iterator[Sample]:
    """Seeded random inputs that the model runs on: a batch of one, and then other sizes wherever some are open.

    `shapes` take the place of the declared ones. Sizes at which the model overflows count only if all do.
    """
    for name in shapes:
        server.input(name)
    declared = {name: shapes.get(name) or server.input(name).spec.shape for name in server.input_names}
    tried: list[Shapes] = []
    failures: list[EnforceNotMet] = []

    def attempt(*sizes: Any) -> Sample | None:
        if (closed := _closed(declared, *sizes)) not in tried:
            tried.append(closed)
            try:
                return _made_up(server, closed)
            except EnforceNotMet as error:
                failures.append(error)
        return None

    for guess in _GUESSES:
        if first := attempt(1, guess):
            growths = ((_STRIDE, 2 * _STRIDE), (_STRIDE,))
            others = [(3, 37), *((n, guess, each) for n in (2, 1) for each in growths), (2, guess)]
            found = [first, *itertools.islice(filter(None, itertools.starmap(attempt, others)), most - 1)]
            yield from [each for each in found if _is_finite(each)] or found
            return
    raise NoSample(f"The model does not run on made-up inputs. {failures[-1]}", hint="Give the shape of each input.")


def sample_inputs(server: Server, shapes: Shapes) -> dict[str, Any]:
    return next(samples(server, shapes, 1)).feeds


def read_arrays(path: str) -> dict[str, Array]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return {name: np.asarray(array) for name, array in arrays.items()}
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InvalidArgument(f"{path} should hold arrays of numbers, as numpy.savez writes them: {error}") from None


def given_sample(server: Server, arrays: Mapping[str, Array], origin: str) -> Sample:
    """An array for each input, by name. `NAME.lod` holds the offsets of the sequences in an input with a LoD."""
    variables = {name: server.input(name) for name in server.input_names}
    if missing := [name for name in variables if name not in arrays]:
        raise InvalidArgument(f"{origin} should hold an array for each of {missing}, but has {list(arrays)}.")
    feeds = {}
    for name, variable in variables.items():
        array, offsets = arrays[name], arrays.get(f"{name}.lod")
        with np.errstate(all="ignore"):
            fits = np.can_cast(array.dtype, variable.dtype.numpy, "same_kind") or array.dtype.kind == "b"
            fits = fits and (array.dtype.kind == "f" or (array.astype(variable.dtype.numpy) == array).all())
        if not fits or (variable.dtype.is_inexact and array.dtype.kind not in "fc"):
            raise InvalidArgument(f"The input {name!r} is {variable.dtype.label}, but in {origin} it is {array.dtype}.")
        data = from_numpy(array).to(variable.dtype.torch)
        if offsets is None:
            feeds[name] = _one_sequence(variable, data)
        elif offsets.dtype.kind in "iu" and offsets.ndim == 1 and _are_offsets(offsets.tolist(), len(data)):
            feeds[name] = Ragged(data, (tuple(offsets.tolist()),))
        else:
            raise InvalidArgument(f"In {origin}, {name}.lod should rise from 0 to {len(data)}, but is {offsets}.")
    try:
        return Sample(feeds, server.run(feeds))
    except EnforceNotMet as error:
        raise InvalidArgument(f"The model does not run on the inputs in {origin}. {error}") from None


def _are_offsets(offsets: list[int], total: int) -> bool:
    return offsets[:1] == [0] and offsets[-1] == total and offsets == sorted(offsets)


def require_outputs(
    runs: Iterable[tuple[Sequence[Any], Sample]], old: Server, tolerance: float, who: str = "The converted model"
) -> comparing.Difference:
    """The largest difference between some outputs and those of their samples, if it is within the tolerance."""
    found = []
    for got, sample in runs:
        found.append(gap := comparing.difference(got, sample.outputs, old.program, tolerance))
        start = f"{who}'s outputs differ from the original's"
        if gap.unpaired * 2 > gap.rows or (gap.unpaired and gap.size > tolerance):
            raise InvalidArgument(
                f"{start} in {gap.unpaired} of {gap.rows} detections, for inputs {sample.shapes}.",
                hint="Scores that nearly tie, as an untrained model's do, show nothing. Use real weights and inputs.",
            )
        if gap.size > tolerance:
            amount = f"by {gap.size:.3g} (the limit is {tolerance:g})" if np.isfinite(gap.size) else "in shape or NaN"
            raise InvalidArgument(f"{start} {amount}: {old.output_names[gap.output]!r}, for inputs {sample.shapes}.")
    size, rows, unpaired = ([getattr(each, key) for each in found] for key in ("size", "rows", "unpaired"))
    return comparing.Difference(max(size), 0, sum(rows), sum(unpaired))


def require_same_results(new: Server, old: Server, shapes: Shapes) -> float:
    """Run both on made-up inputs, and return their difference if it is no more than rounding."""
    runs = ((new.run(each.feeds), each) for each in samples(old, shapes))
    return require_outputs(runs, old, max(comparing.TOLERANCE, new.tolerance)).size
