"""Losses. `reduction` is "mean", "sum" or "none"."""

from paddle.nn.functional.class_losses import *  # noqa: F403
from paddle.nn.functional.margin_losses import *  # noqa: F403
from paddle.nn.functional.value_losses import *  # noqa: F403
