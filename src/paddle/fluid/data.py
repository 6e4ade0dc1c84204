"""Declaring a program's inputs, as scripts did from 1.6 on."""

from __future__ import annotations

from collections.abc import Sequence

from paddle.static import input as static_input
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.replay import enter_graph
from paddlewheel.ir import Program, Variable


def data(name: str, shape: Sequence[int | None], dtype: DTypeLike = "float32", lod_level: int = 0) -> Variable:
    """Declare a variable to be fed, and switch to static mode. Feeds are checked against its shape and type.

    Inside `dygraph.guard()` it only describes a field of a reader, and belongs to no program that runs.
    """
    if mode.is_dygraph():
        with mode.building(Program()):
            return static_input.data(name, shape, dtype, lod_level)
    enter_graph()
    return static_input.data(name, shape, dtype, lod_level)
