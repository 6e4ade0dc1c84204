"""Filling a variable from a tensor file."""

from __future__ import annotations

import numpy as np

from paddle.base import core
from paddle.fluid.layers.tensor import assign
from paddlewheel.values.tensor import Tensor


def load(out: Tensor, file_path: str, load_as_fp16: bool | None = None) -> None:
    """Give `out` the tensor in a file. The file is read now, and its values become part of the program."""
    handle = core.LoDTensor()
    core.load_func(file_path, -1, [], bool(load_as_fp16), handle, core.CPUPlace())
    assign(np.array(handle), out)
