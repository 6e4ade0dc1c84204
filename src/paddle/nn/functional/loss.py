"""Losses. `reduction` is "mean", "sum" or "none"."""

from paddle._namespaces import lazy as _lazy
from paddle.nn.functional.class_losses import *  # noqa: F403
from paddle.nn.functional.margin_losses import *  # noqa: F403
from paddle.nn.functional.value_losses import *  # noqa: F403

__getattr__ = _lazy(__name__, {"paddle.fluid.layers": "edit_distance"})
