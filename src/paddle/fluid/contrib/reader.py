"""Sharing a reader among trainers."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any

from paddlewheel.core.errors import InvalidArgument


def distributed_batch_reader(batch_reader: Callable[[], Any]) -> Callable[[], Iterator[Any]]:
    """This trainer's batch of each full round of batches, by `PADDLE_TRAINER_ID` and `PADDLE_TRAINERS_NUM`."""
    count, own = int(os.environ.get("PADDLE_TRAINERS_NUM", 1)), int(os.environ.get("PADDLE_TRAINER_ID", 0))
    if not 0 <= own < count:
        raise InvalidArgument(f"PADDLE_TRAINER_ID must be below PADDLE_TRAINERS_NUM, but they are {own} and {count}.")

    def reader() -> Iterator[Any]:
        batches = iter(batch_reader())
        while len(dealt := list(itertools.islice(batches, count))) == count:
            yield dealt[own]

    return reader
