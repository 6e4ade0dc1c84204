"""Orders in which to visit a data set. Random ones follow NumPy's global seed, as in Paddle."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import numpy as np

from paddlewheel.core.errors import BadValue, Unimplemented, of_type

__all__ = ["RandomSampler", "Sampler", "SequenceSampler", "SubsetRandomSampler", "WeightedRandomSampler"]

Key = TypeVar("Key")


def positive(name: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or value <= 0:
        raise BadValue(f"`{name}` must be a positive integer, but it is {value!r}.")
    return int(value)


class Sampler(Generic[Key]):
    """The base of samplers. A subclass defines `__iter__`, which gives indices, and usually `__len__`."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Key]:
        raise Unimplemented(f"{type(self).__name__} must define `__iter__`.")


class SequenceSampler(Sampler[int]):
    """Each index in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` indices, by default as many as there are samples: random ones, or those that `generator` gives."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterator[int] | None = None,
    ) -> None:
        of_type(replacement, bool, "a bool", "replacement")
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._num_samples = num_samples
        if positive("num_samples", self.num_samples) > len(data_source) and not replacement:
            raise BadValue(f"Without replacement, {num_samples} samples cannot be drawn from {len(data_source)}.")

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, self.num_samples)
        return iter(np.random.choice(len(self.data_source), self.num_samples, self.replacement).tolist())

    def __len__(self) -> int:
        return self.num_samples


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn in proportion to its weight. A matrix of weights is drawn from row by row."""

    def __init__(self, weights: Iterable[float], num_samples: int, replacement: bool = True) -> None:
        if not isinstance(replacement, bool):
            raise BadValue(f"`replacement` must be a bool, but got {replacement!r}.")
        self.weights, self.num_samples, self.replacement = weights, positive("num_samples", num_samples), replacement

    def _rows(self) -> Any:
        rows = np.atleast_2d(np.asarray(self.weights, "float64"))
        if rows.ndim > 2 or not np.isfinite(rows).all() or (rows < 0).any():
            raise BadValue("The weights must be a vector or matrix of finite numbers that are not negative.")
        if (count := (rows > 0).sum(1).min()) < (needed := 1 if self.replacement else self.num_samples):
            raise BadValue(f"At least {needed} weights must be positive, but {count} are.")
        return rows

    def __iter__(self) -> Iterator[int]:
        drawn = [
            np.random.choice(len(row), self.num_samples, self.replacement, row / row.sum()) for row in self._rows()
        ]
        return iter(np.concatenate(drawn).tolist())

    def __len__(self) -> int:
        return self.num_samples * len(np.atleast_2d(self.weights))  # type: ignore[call-overload]


class SubsetRandomSampler(Sampler[int]):
    """These indices, shuffled."""

    def __init__(self, indices: Sequence[int]) -> None:
        if not len(indices):
            raise BadValue("`indices` must not be empty.")
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return (self.indices[position] for position in np.random.permutation(len(self)).tolist())

    def __len__(self) -> int:
        return len(self.indices)
