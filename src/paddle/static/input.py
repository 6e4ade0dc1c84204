"""Declaring a program's inputs."""

from __future__ import annotations

from collections.abc import Sequence

from paddlewheel.core import dtypes
from paddlewheel.core.errors import WrongType
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.mode import require_mode
from paddlewheel.ir import Variable
from paddlewheel.schema.spec import Spec, sizes


def data(name: str, shape: Sequence[int | None], dtype: dtypes.DTypeLike | None = None, lod_level: int = 0) -> Variable:
    """Declare a variable to be fed. None or -1 is a size that may vary. Feeds are checked against shape and type."""
    if not isinstance(name, str) or not isinstance(shape, list | tuple):
        raise WrongType(f"`name` must be a string and `shape` a list, but got {name!r} and {shape!r}.")
    require_mode("static", f"Declaring the input {name!r}", "Call paddle.enable_static() first.")
    block = mode.main_program().global_block()
    variable = block.create_var(name, stop_gradient=True)  # A name may be declared twice; one feed serves both.
    variable.set_spec(Spec(sizes(shape), dtypes.or_default(dtype), lod_level))
    variable.is_data = variable.need_check_feed = True
    return variable
