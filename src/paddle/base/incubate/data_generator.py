"""Turning lines of text into the slot format that Paddle's datasets read."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from paddlewheel.core.errors import InvalidArgument, Unimplemented

Sample = Sequence[tuple[str, Sequence[Any]]]


class DataGenerator:
    """A subclass defines `generate_sample`. A sample is a list of pairs: a slot's name and its values."""

    def __init__(self) -> None:
        self.batch_size_ = 32

    def set_batch(self, batch_size: int) -> None:
        self.batch_size_ = batch_size

    def generate_sample(self, line: str | None) -> Callable[[], Iterable[Sample | None]]:
        """A function that yields the samples of one line."""
        raise Unimplemented(f"{type(self).__name__} must define `generate_sample`.")

    def generate_batch(self, samples: list[Sample]) -> Callable[[], Iterable[Sample]]:
        """A function that yields the samples to write for one batch: by default, those that came."""
        return lambda: samples

    def _gen_str(self, line: Sample) -> str:
        """The line of a sample. Scripts call this, and override it."""
        words: list[Any] = []
        names = []
        for name, values in line:  # A `zip` can be read only once.
            if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
                raise InvalidArgument(f"The slot {name!r} needs a list of at least one value, but has {values!r}.")
            names.append(name)
            words += (len(values), *values)
        self._check(names)
        return " ".join(map(str, words)) + "\n"

    def _check(self, names: list[str]) -> None:
        """Any slots will do."""

    def _write(self, lines: Iterable[str | None]) -> None:
        samples = (sample for line in lines for sample in self.generate_sample(line)() if sample is not None)
        while batch := list(itertools.islice(samples, self.batch_size_)):
            for sample in self.generate_batch(batch)():
                sys.stdout.write(self._gen_str(sample))

    def run_from_stdin(self) -> None:
        """Print a line for each sample: for each slot, the number of its values and then those."""
        self._write(sys.stdin)

    def run_from_memory(self) -> None:
        """As `run_from_stdin`, for samples that need no input."""
        self._write([None])


class MultiSlotStringDataGenerator(DataGenerator):
    """For values that are text already."""


class MultiSlotDataGenerator(DataGenerator):
    """For numbers. All samples must have the same slots, in the same order."""

    _names: list[str] | None = None

    def _check(self, names: list[str]) -> None:
        self._names = self._names or names
        if names != self._names:
            raise InvalidArgument(f"Each sample needs the slots of the first, {self._names}, but one has {names}.")
