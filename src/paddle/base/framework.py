"""Programs, modes and places under the names that `fluid.framework` gave them."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from paddle._core import dialect
from paddle._core.importer import lazy
from paddle._core.modes import (
    in_dynamic_mode as in_dygraph_mode,
    in_dynamic_or_pir_mode as in_dynamic_or_pir_mode,
    in_pir_mode as in_pir_mode,
)
from paddle._core.public import Function
from paddle._core.unsupported import VENDOR_DEVICES, refused
from paddle.base.ir_graph import IrGraph as IrGraph
from paddle.framework.flags import global_flags
from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, Unimplemented, of_type
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.mode import name_scope as name_scope
from paddlewheel.ir import Block as Block, Operation, Program, ScriptVariable
from paddlewheel.ir.operation import EMPTY
from paddlewheel.ir.variable import GRAD
from paddlewheel.schema import registry
from paddlewheel.values.tensor import Parameter, Tensor

Operator, Variable = Operation, ScriptVariable
ParamBase = EagerParamBase = Parameter
GRAD_VAR_SUFFIX, EMPTY_VAR_NAME = GRAD, EMPTY

default_main_program, default_startup_program = mode.main_program, mode.startup_program
switch_main_program, switch_startup_program = mode.switch_main_program, mode.switch_startup_program
program_guard, _global_flags = mode.program_guard, global_flags
_non_static_mode = _in_eager_mode = _in_eager_without_dygraph_check = in_dygraph_mode


def _in_legacy_dygraph() -> bool:
    return False


def use_pir_api() -> bool:
    return mode.main_program().is_pir


@contextlib.contextmanager
def _test_eager_guard(place: Any = None) -> Iterator[None]:
    """In 2022 this chose the newer of two eager modes. There is only one here."""
    yield


_no_check_dy2st_diff = _stride_in_no_check_dy2st_diff = contextlib.nullcontext  # There is no such check to silence.


def _only(allowed: Callable[[], bool], where: str) -> Callable[[Function], Function]:
    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def checked(*args: Any, **keywords: Any) -> Any:
            if not allowed():
                raise AssertionError(f"{function.__name__} can only be called in {where} mode.")
            return function(*args, **keywords)

        return checked

    return decorate


dygraph_only = _only(in_dygraph_mode, "dynamic")
static_only = dygraph_not_support = _only(mode.is_static, "static")


def convert_np_dtype_to_dtype_(np_dtype: Any) -> dtypes.DType:
    return dtypes.as_dtype(np_dtype)


def dtype_is_floating(dtype: dtypes.DTypeLike) -> bool:
    return dtypes.as_dtype(dtype).is_floating_point


class OpProtoHolder:
    """Finds the names of an op's slots and attributes by its type."""

    @classmethod
    def instance(cls) -> OpProtoHolder:
        return cls()

    def has_op_proto(self, type: str) -> bool:
        return registry.find(type) is not None

    def get_op_proto(self, type: str) -> SimpleNamespace:
        op, spelling = registry.lookup(type)
        names = {
            "inputs": [spelling.slot(port.name) for port in op.inputs],
            "outputs": [*spelling.out, *op.writes.values(), *spelling.unused_before, *spelling.unused_after],
            "attrs": [spelling.attribute(name).attr or name for name in op.attributes],
        }
        parts = {key: [SimpleNamespace(name=name) for name in each] for key, each in names.items()}
        return SimpleNamespace(type=type, comment=op.__doc__ or "", **parts)


def grad_var_name(var_name: str) -> str:
    return var_name + GRAD


def _get_var(name: str, program: Program | None = None) -> Any:
    return (program or mode.main_program()).global_block().var(name)


def _current_expected_place() -> places.Place:
    return places.as_place(None)


_current_expected_place_ = _current_expected_place
_set_expected_place = places.set_current


def _dygraph_guard(tracer: Any) -> contextlib.AbstractContextManager[Any]:
    """Without a tracer, add to the default program inside the block. With one, compute at once."""
    return mode.building(mode.main_program()) if tracer is None else mode.eager()


def _get_paddle_place(place: Any) -> places.Place | None:
    return None if place is None else places.as_place(place)


def _create_tensor(
    type: Any = None, name: str | None = None, shape: Any = None, dtype: Any = None, persistable: bool | None = None
) -> Tensor:
    """An empty eager tensor, for an op to write its result to."""
    tensor = Tensor((), dtype=dtypes.or_default(dtype), name=name)
    tensor.persistable = bool(persistable)
    return tensor


_varbase_creator = _create_tensor


def _cpu_num() -> int:
    return int(os.environ.get("CPU_NUM", 1))


def cpu_places(device_count: int | None = None) -> list[places.Place]:
    """That many CPU places, or as many as the environment's `CPU_NUM` says, which is 1 if unset."""
    return [places.CPUPlace() for _ in range(_cpu_num() if device_count is None else device_count)]


def cuda_places(device_ids: int | Iterable[int] | None = None) -> list[places.Place]:
    """The GPUs with these numbers. By default those in `FLAGS_selected_gpus`, or else all."""
    if device_ids is None:
        selected = os.environ.get("FLAGS_selected_gpus")  # noqa: SIM112
        device_ids = map(int, selected.split(",")) if selected else range(max(places.gpu_count(), 1))
    return [places.CUDAPlace(index) for index in ([device_ids] if isinstance(device_ids, int) else device_ids)]


def cuda_pinned_places(device_count: int | None = None) -> list[places.Place]:
    return [places.CUDAPinnedPlace() for _ in range(len(cuda_places()) if device_count is None else device_count)]


def xpu_places(device_ids: Any = None) -> list[places.Place]:
    raise Unimplemented("There are no such devices.", hint=VENDOR_DEVICES)


npu_places = mlu_places = xpu_places
IpuStrategy = refused("IpuStrategy", VENDOR_DEVICES)
IpuCompiledProgram = refused("IpuCompiledProgram", VENDOR_DEVICES)
ipu_shard_guard = refused("ipu_shard_guard", VENDOR_DEVICES)
set_ipu_shard = refused("set_ipu_shard", VENDOR_DEVICES)


def device_guard(device: str | None = None) -> contextlib.AbstractContextManager[None]:
    """Label the operations added inside with a device. It is a hint: all run on the executor's place."""
    if device and not re.fullmatch(r"cpu|gpu(:(\d+|all))?", device):
        raise InvalidArgument(f"`device` must be 'cpu', 'gpu', 'gpu:N' or None, but it is {device!r}.")
    return mode.main_program().marking(op_device=device or "")


def _version(text: Any, what: str) -> tuple[int, ...]:
    of_type(text, str, "a string such as '1.8.0'", what)
    if not re.fullmatch(r"\d+(\.\d+){0,3}", text):
        raise InvalidArgument(f"`{what}` must be up to four numbers joined by dots, but it is {text!r}.")
    return (*map(int, text.split(".")), 0, 0, 0)[:4]


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless the release that Paddlewheel answers as lies between the two."""
    least = _version(min_version, "min_version")
    most = None if max_version is None else _version(max_version, "max_version")
    ours, text = (*dialect.current.version, 0), dialect.current.text
    if ours < least or (most is not None and ours > most):
        raise PreconditionNotMet(
            f"This needs Paddle {min_version} to {max_version or 'any later one'}, but {text} is answering.",
            hint="Set PADDLEWHEEL_AS to 1.8, 2.4 or 2.6 to answer as an older release.",
        )


def load_op_library(lib_filename: str) -> None:
    raise Unimplemented(
        f"{lib_filename} is linked against Paddle's own library, so it cannot be loaded.",
        hint="Build the operator from its source with paddle.utils.cpp_extension.load.",
    )


__getattr__ = lazy(
    __name__,
    {
        "paddle.base": "core unique_name",
        "paddle.base.core": """is_compiled_with_cinn is_compiled_with_cuda is_compiled_with_npu is_compiled_with_rocm
            is_compiled_with_xpu""",
        "paddle.fluid.dygraph": "ComplexVariable",
        "paddle.fluid.dygraph.base": "_dygraph_tracer",
        "paddle.framework.dtype": "get_default_dtype set_default_dtype",
        "paddle.framework.flags": "get_flags set_flags",
        "paddle._core.modes": "in_dynamic_mode",
    },
)
