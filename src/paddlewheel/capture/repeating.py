"""Telling whether two captures of a function compute the same."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddlewheel.ir import Block, Program
from paddlewheel.schema.spelling import VarRef
from paddlewheel.transforms import pruning
from paddlewheel.values.tensor import Tensor


def outline(program: Program, results: Sequence[Tensor]) -> list[Any]:
    """The operations that the results need, with numbers for the names of their variables."""
    names = [each.name for each in results]
    numbers: dict[str, int] = defaultdict(itertools.count().__next__)

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        if isinstance(value, VarRef):
            return numbers[value.name]
        if isinstance(value, np.ndarray):
            return value.tobytes()
        return None if isinstance(value, Block) else repr(value)

    found: list[Any] = [
        (
            operation.type,
            [numbers[name] for name in (*operation.reads(), *operation.writes())],
            {key: plain(value) for key, value in operation.attributes.items() if not key.startswith("op_")},
        )
        for operation in pruning.pruned(program, [], names).all_operations()
    ]
    return [*found, *map(numbers.__getitem__, names)]
