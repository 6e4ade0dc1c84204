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

    def _write(self, lines: Iterable[str | None]) -> None:
        samples = (sample for line in lines for sample in self.generate_sample(line)() if sample is not None)
        while batch := list(itertools.islice(samples, self.batch_size_)):
            for sample in self.generate_batch(batch)():
                if not all(len(values) for _, values in sample):
                    raise InvalidArgument(f"Each slot needs at least one value, but the sample is {sample}.")
                print(*(item for _, values in sample for item in (len(values), *values)))

    def run_from_stdin(self) -> None:
        """Print a line for each sample: for each slot, the number of its values and then those."""
        self._write(sys.stdin)

    def run_from_memory(self) -> None:
        """As `run_from_stdin`, for samples that need no input."""
        self._write([None])


MultiSlotDataGenerator = MultiSlotStringDataGenerator = DataGenerator
