"""Filling a variable from a tensor file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from paddle.base import core
from paddlewheel.core import unique_name
from paddlewheel.dispatch.replay import enter_graph
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import copies


@dataclass
class _TensorFile:
    names: Sequence[str]
    path: str
    as_fp16: bool

    def __call__(self) -> dict[str, Any]:
        handle = core.LoDTensor()
        core.load_func(self.path, -1, [], self.as_fp16, handle, core.CPUPlace())
        return {self.names[0]: handle}


def load(out: Variable, file_path: str, load_as_fp16: bool | None = None) -> None:
    """Have each run of the program give `out` the tensor in a file."""
    program = enter_graph()
    dtype = "float16" if load_as_fp16 else out.dtype
    name = unique_name.generate("load")
    loaded = program.global_block().create_var(name, shape=out.declared_shape, dtype=dtype, is_data=True)
    program.suppliers.append(_TensorFile([name], file_path, bool(load_as_fp16)))
    copies.assign(loaded, out=out)
