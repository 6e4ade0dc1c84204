"""Which calls take a number from the counters that name layers, and so parameters. Checkpoints depend on it.

From 2.0 to 2.6, a function such as `F.linear` in a program counts with the layers of its kind, so a `Linear` that is
made after another was called is `linear_2`. The layer classes of 1.x and PIR's operations take no number.
"""

from __future__ import annotations

import contextlib

from paddlewheel.core import unique_name
from paddlewheel.dispatch import mode
from paddlewheel.ir import former_names
from paddlewheel.values.tensor import Tensor

_COUNTED_BY_2_X = frozenset(["linear", "batch_norm", "layer_norm", "instance_norm", "prelu", "embedding", "bilinear"])
_LAYER_KINDS = _COUNTED_BY_2_X | {"group_norm", "spectral_norm", "lstm_cell", "gru_cell"}


def _counts_as_2_x() -> bool:
    program = mode.main_program()
    return not program.is_pir and program.dialect.functions_count


def _uncounted(kind: str) -> str:
    former_names.recount(None, kind)
    return unique_name.generate(f"op:{kind}").replace("op:", "", 1)


def prefix_of_results(kind: str) -> str | None:
    """For the ops whose results are not named by the counter of their kind."""
    if kind not in _LAYER_KINDS or mode.is_capturing() or (kind in _COUNTED_BY_2_X and _counts_as_2_x()):
        return None
    return _uncounted(kind)


def _names_itself() -> bool:
    return mode.is_static() and not (mode.THREAD.prefix or mode.is_capturing())


def uncounted(kind: str) -> contextlib.AbstractContextManager[object]:
    """For a layer class that takes no number when it is called, in any release."""
    return mode.named(kind, _uncounted(kind)) if _names_itself() else contextlib.nullcontext()


def convolution_prefix(weight: Tensor, groups: int, transposed: bool = False) -> str | None:
    """What the results of `F.conv2d` and its kin are named after: the type of Paddle's operator for this filter."""
    if not (_names_itself() and _counts_as_2_x()):
        return None
    dims, (filters, width) = weight.ndim - 2, weight.shape[:2]
    depthwise = dims == 2 and groups > 1 and width == 1 and (filters == groups or not transposed)
    kind = "depthwise_" * depthwise + f"conv{dims}d" + "_transpose" * transposed
    former_names.recount(kind, None)
    return unique_name.generate(kind)
