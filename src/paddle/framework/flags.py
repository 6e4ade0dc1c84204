"""Paddle's global flags, which can also be set as environment variables.

Four of them act. The others tune Paddle's own allocator, executors and libraries, so they are only remembered.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

from paddle._core import dialect
from paddlewheel.backend import gpus
from paddlewheel.compiler import Options
from paddlewheel.compiler.passes.finiteness import check_finite
from paddlewheel.core.errors import InvalidArgument, WrongType, of_type
from paddlewheel.dispatch import beside, mode
from paddlewheel.ir.binding import flatten
from paddlewheel.values import finiteness

_DEFAULTS: dict[str, Any] = {
    "allocator_strategy": "auto_growth", "benchmark": False, "call_stack_level": 1, "check_nan_inf": False,
    "check_nan_inf_level": 0, "conv_workspace_size_limit": 512, "cpu_deterministic": False,
    "cudnn_batchnorm_spatial_persistent": False, "cudnn_deterministic": False, "cudnn_exhaustive_search": False,
    "eager_delete_scope": True, "eager_delete_tensor_gb": 0.0, "embedding_deterministic": 0,
    "enable_pir_api": dialect.INITIAL.shows_pir, "fast_eager_deletion_mode": True, "fraction_of_cpu_memory_to_use": 1.0,
    "fraction_of_gpu_memory_to_use": 0.92, "free_idle_chunk": False, "free_when_no_cache_hit": False,
    "inner_op_parallelism": 0, "low_precision_op_list": 0, "max_inplace_grad_add": 0,
    "memory_fraction_of_eager_deletion": 1.0, "paddle_num_threads": 1, "retain_grad_for_all_tensor": False,
    "selected_gpus": "", "set_to_1d": False, "sort_sum_gradient": False, "use_mkldnn": False, "use_onednn": False,
    "use_stride_kernel": True, "use_system_allocator": False,
}  # fmt: skip
# Hundreds more concern these subjects. They can be set, and read once they have been.
_TUNING = re.compile(
    "alloc|memory|_mb|cache|cinn|prim|pir|new_ir|exe|fuse|graph|inplace|cudnn|cublas|gemm|nccl|dnn|ngraph|cuda|gpu|xpu"
    "|npu|ipu|mlu|trt|tensorrt|rpc|communicator|autotune|flash_attn|tracer|print|log|profil|stride|kernel|thread"
)


def _check_finite(proceed: Callable[..., Any], op: Any, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
    result = proceed(op, inputs, attrs)
    for each in beside.eager_tensors(flatten(result if isinstance(result, tuple) else [result])):
        finiteness.check_eager(each, op.name, _flags["FLAGS_check_nan_inf_level"] == 0)
    return result


def checked(options: Options | None) -> Options | None:
    """How to compile a program. To be checked for NaN, it runs as it was written, with no operations joined."""
    if not _flags["FLAGS_check_nan_inf"]:
        return options
    return dataclasses.replace(options or Options(), passes=(check_finite(_flags["FLAGS_check_nan_inf_level"] == 0),))


_BLOCKS: dict[str, Callable[[], contextlib.AbstractContextManager[None]]] = {
    "FLAGS_check_nan_inf": lambda: mode.intercepting(_check_finite),
    "FLAGS_retain_grad_for_all_tensor": mode.retaining_gradients,
}
_CUDNN = {"FLAGS_cudnn_deterministic": "deterministic", "FLAGS_cudnn_exhaustive_search": "benchmark"}


def _parsed(name: str, text: str, like: Any) -> Any:
    try:
        return text.lower() in ("1", "true", "yes", "on") if isinstance(like, bool) else type(like)(text)
    except ValueError:
        raise InvalidArgument(f"{name} must be a number like {like}, but it is {text!r}.") from None


class _Flags(MutableMapping[str, Any]):
    def __init__(self) -> None:
        self._values = {f"FLAGS_{name}": value for name, value in _DEFAULTS.items()}
        self._intercepting = contextlib.ExitStack()
        for name in self._values.keys() & os.environ.keys():
            self[name] = os.environ[name]

    def is_public(self, name: str) -> bool:
        return name in self._values or (name.startswith("FLAGS_") and _TUNING.search(name) is not None)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if not self.is_public(name):
            raise InvalidArgument(f"There is no flag named {name!r}.")
        like = _DEFAULTS.get(name.removeprefix("FLAGS_"))
        self._values[name] = value if like is None else _parsed(name, str(value), like)
        if name in _CUDNN:
            gpus.tune_cudnn(_CUDNN[name], self._values[name])
        if name in _BLOCKS:
            self._intercepting.close()
            for flag, block in _BLOCKS.items():
                if self._values[flag]:
                    self._intercepting.enter_context(block())

    def __delitem__(self, name: str) -> None:
        raise WrongType("A flag cannot be removed.")

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


_flags = _Flags()


def global_flags() -> MutableMapping[str, Any]:
    return _flags


def set_flags(flags: Mapping[str, Any]) -> None:
    """Set flags by their full names, such as "FLAGS_check_nan_inf"."""
    of_type(flags, Mapping, "a dict", "flags")
    _flags.update(flags)


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """The values of one flag or several, by name."""
    of_type(flags, str | list | tuple, "a name or a list of names", "flags")
    names = [flags] if isinstance(flags, str) else flags
    if unknown := [name for name in names if name not in _flags]:
        raise InvalidArgument(f"These flags do not exist, or have no value until they are set: {unknown}.")
    return {name: _flags[name] for name in names}


def disable_signal_handler() -> None:
    """No signal handler is ever installed, so none has to be removed."""
