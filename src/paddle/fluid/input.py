"""The embedding and one-hot functions that add an axis, where those of `fluid.layers` replace the last."""

from __future__ import annotations

from paddle._core.checks import INDICES, INT
from paddle._core.fluid_calls import layer
from paddle.static.nn import common
from paddlewheel.ops.nn import embedding as tables
from paddlewheel.values.tensor import Tensor

embedding = layer(common.embedding)


@layer(input=INDICES, depth=INT | INDICES)
def one_hot(input: Tensor, depth: int | Tensor, allow_out_of_range: bool = False) -> Tensor:
    """Add an axis of `depth` classes. An allowed label that is out of range gives zeros."""
    out = tables.one_hot(input, depth=depth, allow_out_of_range=allow_out_of_range)
    out.stop_gradient = True
    return out
