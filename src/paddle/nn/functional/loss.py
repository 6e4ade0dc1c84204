"""Losses. `reduction` is "mean", "sum" or "none"."""

from collections.abc import Sequence as _Sequence

from paddle.nn.functional.class_losses import *  # noqa: F403
from paddle.nn.functional.margin_losses import *  # noqa: F403
from paddle.nn.functional.value_losses import *  # noqa: F403
from paddlewheel.dispatch import mode as _mode
from paddlewheel.values.tensor import Tensor


def edit_distance(
    input: Tensor,
    label: Tensor,
    normalized: bool = True,
    ignored_tokens: _Sequence[int] | None = None,
    input_length: Tensor | None = None,
    label_length: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Each pair's Levenshtein distance, and the number of pairs. As in Paddle, eager mode gives the number first."""
    from paddle.fluid import layers  # It is slow to import.

    distances, count = layers.edit_distance(input, label, normalized, ignored_tokens, input_length, label_length)
    return (distances, count) if _mode.is_static() and not _mode.is_capturing() else (count, distances)
