"""Finding the op that makes a NaN or an infinity, and counting which precision each op runs in."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from paddlewheel.core import overriding
from paddlewheel.core.errors import PreconditionNotMet, Unimplemented
from paddlewheel.data.batches import arrays_in
from paddlewheel.dispatch import beside, mode
from paddlewheel.schema import Op
from paddlewheel.values.tensor import Tensor

__all__ = [
    "DebugMode", "TensorCheckerConfig", "check_layer_numerics", "check_numerics", "collect_operator_stats",
    "compare_accuracy", "disable_operator_stats_collection", "disable_tensor_checker",
    "enable_operator_stats_collection", "enable_tensor_checker",
]  # fmt: skip

_checking, _counting = contextlib.ExitStack(), contextlib.ExitStack()


class DebugMode(enum.Enum):
    """Raise at a NaN or infinity; print those; also print what would overflow float16; or print every tensor."""

    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


def check_numerics(
    tensor: Tensor, op_type: str, var_name: str, debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT
) -> tuple[Tensor, Tensor]:
    """The numbers of NaNs, infinities and zeros; and the maximum, minimum and mean. The names are for the message."""
    values = tensor.detach().astype("float64").numpy()
    counts = np.array([np.isnan(values).sum(), np.isinf(values).sum(), (values == 0).sum()], "int64")
    with np.errstate(all="ignore"):
        extent = np.array([values.max(), values.min(), values.mean()] if values.size else [0] * 3, "float32")
    report = f"{var_name} of {op_type} has {counts[0]} NaNs and {counts[1]} infinities; max, min and mean: {extent}."
    broken, wide = counts[:2].any(), np.abs(extent).max() > np.finfo("float16").max
    if broken and debug_mode is DebugMode.CHECK_NAN_INF_AND_ABORT:
        raise PreconditionNotMet(report)
    if broken or debug_mode is DebugMode.CHECK_ALL or (wide and debug_mode is DebugMode.CHECK_ALL_FOR_OVERFLOW):
        print(report)
    return Tensor(counts), Tensor(extent)


def _floating(nest: Any) -> list[Tensor]:
    return [
        each for each in beside.eager_tensors(arrays_in(nest)) if each.dtype.is_inexact and not each.dtype.is_complex
    ]


def check_layer_numerics(func: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a `forward`, so that a NaN or infinity among its inputs or outputs raises."""

    @functools.wraps(func)
    def checked(self: Any, *args: Any, **kwargs: Any) -> Any:
        for tensor in _floating([args, kwargs]):
            check_numerics(tensor, type(self).__name__, "An input")
        result = func(self, *args, **kwargs)
        for tensor in _floating(result):
            check_numerics(tensor, type(self).__name__, "An output")
        return result

    return checked


class TensorCheckerConfig:
    """Which ops' eager results to check. `debug_step` is a range of the calls of `enable_tensor_checker`, from 1.

    Errors carry the whole traceback, so `stack_height_limit` is a hint.
    """

    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Sequence[str] | None = None,
        skipped_op_list: Sequence[str] | None = None,
        debug_step: Sequence[int] | None = None,
        stack_height_limit: int = 1,
    ) -> None:
        if output_dir is not None:
            raise Unimplemented("Reports are printed, so `output_dir` is not supported.")
        self.enable, self.debug_mode, self.debug_step, self.current_step_id = enable, debug_mode, debug_step, 0
        self.checked_op_list, self.skipped_op_list = checked_op_list, skipped_op_list
        self._busy = False  # A check calls ops too.

    def _check(self, proceed: Callable[..., Any], op: Op, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
        result, names = proceed(op, inputs, attrs), {op.name, *op.types}
        chosen = not names.isdisjoint(self.checked_op_list or names) and names.isdisjoint(self.skipped_op_list or ())
        if chosen and not self._busy:
            with overriding.attribute(self, "_busy", True):
                for tensor in _floating(result):
                    check_numerics(tensor, op.name, "The result", self.debug_mode)
        return result


def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    """Check the result of each op in this thread, until `disable_tensor_checker`."""
    disable_tensor_checker()
    checker_config.current_step_id += 1
    steps = checker_config.debug_step
    if checker_config.enable and (steps is None or checker_config.current_step_id in range(*steps)):
        _checking.enter_context(mode.intercepting(checker_config._check))


def disable_tensor_checker() -> None:
    _checking.close()


@contextlib.contextmanager
def collect_operator_stats() -> Iterator[None]:
    """Print, when the block ends, how often each op gave a result of each floating type."""
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)

    def count(proceed: Callable[..., Any], op: Op, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
        result = proceed(op, inputs, attrs)
        counts[op.name].update(each.dtype.label for each in _floating(result)[:1])
        return result

    with mode.intercepting(count):
        yield
    print_counts(counts)


def print_counts(counts: Mapping[str, collections.Counter[str]]) -> None:
    kinds = "float16", "bfloat16", "float32", "float64"
    for row in [("op", *kinds), *((name, *(counts[name][kind] for kind in kinds)) for name in sorted(counts))]:
        print(f"{row[0]:<32}" + "".join(f"{cell:>10}" for cell in row[1:]))


def enable_operator_stats_collection() -> None:
    """Begin `collect_operator_stats`."""
    _counting.enter_context(collect_operator_stats())


def disable_operator_stats_collection() -> None:
    """End `collect_operator_stats`, and print."""
    _counting.close()


def compare_accuracy(
    dump_path: str, another_dump_path: str, output_filename: str, loss_scale: float = 1, dump_all_tensors: bool = False
) -> None:
    """Not supported, since no dumps are written."""
    raise Unimplemented("Comparing dumps is not supported.", hint="Print each op's range with DebugMode.CHECK_ALL.")
