"""The names that Paddle's C++ library gave to Python: places, scopes, tensor handles, enumerations and probes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from paddle import _legacy_C_ops as ops
from paddle._core.descs import BlockDesc as BlockDesc, OpDesc as OpDesc, ProgramDesc as ProgramDesc, VariableView
from paddle._core.importer import lazy
from paddle._core.unsupported import PARAMETER_SERVERS, refused
from paddle.framework.flags import global_flags
from paddle.framework.random import Generator
from paddle.tensor import exchange
from paddlewheel.core import dtypes, places
from paddlewheel.core.enums import NamedEnum
from paddlewheel.core.errors import EnforceNotMet as EnforceNotMet, EOFException as EOFException
from paddlewheel.core.places import (
    CPUPlace as CPUPlace,
    CUDAPinnedPlace as CUDAPinnedPlace,
    CUDAPlace as CUDAPlace,
    Place as Place,
)
from paddlewheel.dispatch.eager import unwrap
from paddlewheel.ir import Role
from paddlewheel.ir.operation import EMPTY
from paddlewheel.ir.variable import GRAD
from paddlewheel.runtime.scope import Scope as Scope
from paddlewheel.schema import registry
from paddlewheel.values import tensor as _tensor
from paddlewheel.values.handles import LoDTensor, LoDTensorArray, SelectedRows as SelectedRows

_Scope, globals = Scope, global_flags
Tensor = DenseTensor = LoDTensor
DenseTensorArray = LoDTensorArray
VarBase = _tensor.Tensor
eager = SimpleNamespace(Tensor=_tensor.Tensor, ops=SimpleNamespace(legacy=ops))


class AmpLevel(NamedEnum):
    O0, O1, O2, O3, OD = range(5)


class _VarTypes(type):
    """Paddle has one enumeration for element types and kinds of variables. Its members here are of two classes."""

    __members__: dict[str, Any]

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, dtypes.DType | dtypes.Kind)

    def __call__(cls, code: int) -> Any:
        return dtypes.Kind(code) if code in set(dtypes.Kind) else dtypes.as_dtype(code)

    def __iter__(cls) -> Iterator[Any]:
        return iter(cls.__members__.values())


def _enumeration(name: str, members: dict[str, Any]) -> Any:
    return _VarTypes(name, (), {**members, "__members__": members})


VarDesc: Any = VariableView
VarDesc.VarType = _enumeration("VarType", {**{each.name: each for each in dtypes.ALL}, **dtypes.Kind.__members__})


DataType = _enumeration("DataType", {each.label.upper(): each for each in dtypes.ALL})

op_proto_and_checker_maker = SimpleNamespace(
    OpRole=Role,
    kOpRoleAttrName=lambda: "op_role",
    kOpRoleVarAttrName=lambda: "op_role_var",
    kOpNameScopeAttrName=lambda: "op_namescope",
    kOpCreationCallstackAttrName=lambda: "op_callstack",
    kOpDeviceAttrName=lambda: "op_device",
    kOpWithQuantAttrName=lambda: "with_quant_attr",
)


def grad_var_suffix() -> str:
    return GRAD


kGradVarSuffix = grad_var_suffix


def empty_var_name() -> str:
    return EMPTY


kEmptyVarName = empty_var_name


def size_of_dtype(dtype: dtypes.DTypeLike) -> int:
    return dtypes.as_dtype(dtype).itemsize


def get_cuda_device_count() -> int:
    return places.gpu_count()


def get_cuda_current_device_id() -> int:
    return places.as_place(None).get_device_id()


def op_support_gpu(op_type: str) -> bool:
    """Every kernel runs wherever its inputs are."""
    return registry.find(op_type) is not None


def is_float16_supported(place: Place) -> bool:
    return place.is_gpu_place()


def _absent(*args: Any) -> bool:
    """A probe for something that Paddlewheel does not have."""
    return False


def _no_devices(*args: Any) -> int:
    return 0


is_compiled_with_mkldnn = is_compiled_with_onednn = is_compiled_with_ngraph = is_compiled_with_brpc = _absent
is_compiled_with_dist = is_compiled_with_ascend = is_compiled_with_avx = supports_bfloat16 = _absent
_is_fwd_prim_enabled = _is_bwd_prim_enabled = _is_eager_prim_enabled = _is_all_prim_enabled = _absent
get_xpu_device_count = get_npu_device_count = get_custom_device_count = _no_devices


def set_prim_eager_enabled(value: bool) -> None:
    """A hint. Paddle needs it for higher derivatives, which are always available here."""


_set_prim_all_enabled = _set_prim_forward_enabled = _set_prim_backward_enabled = set_prim_eager_enabled


def save_op_compatible_info(program_desc: ProgramDesc) -> None:
    """A hint. Paddle notes which releases know each op, and loads a program without such notes all the same."""


save_op_version_info = save_op_compatible_info


def default_cpu_generator() -> Generator:
    return Generator()


def default_cuda_generator(device_id: int = 0) -> Generator:
    return Generator(CUDAPlace(device_id))


def from_dlpack(dltensor: Any) -> LoDTensor:
    """A handle on the memory of a DLPack capsule."""
    handle = LoDTensor()
    handle.write(unwrap(exchange.from_dlpack(dltensor)))
    return handle


def get_num_threads() -> int:
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)


PSGPU = refused("PSGPU", PARAMETER_SERVERS)
GraphGpuWrapper = refused("GraphGpuWrapper", PARAMETER_SERVERS)
GraphPyClient = refused("GraphPyClient", PARAMETER_SERVERS)
GraphPyServer = refused("GraphPyServer", PARAMETER_SERVERS)

__getattr__ = lazy(
    __name__,
    {
        "paddle.base.compiler": "BuildStrategy ExecutionStrategy",
        "paddle.base.ir_graph": "Graph",
        "paddle.base.parallel_executor": "ParallelExecutor",
        "paddle.fluid.dygraph.base": "BackwardStrategy Tracer",
        "paddle.fluid.dygraph.parallel": "ParallelStrategy",
        "paddle.device": """CustomPlace IPUPlace MLUPlace NPUPlace XPUPlace is_compiled_with_cinn is_compiled_with_cuda
            is_compiled_with_custom_device is_compiled_with_distribute is_compiled_with_ipu is_compiled_with_mlu
            is_compiled_with_npu is_compiled_with_rocm is_compiled_with_xpu""",
        "paddle.framework.tensor_files": "load_combine_func load_func save_combine_func save_func",
        "paddle.inference.legacy": """AnalysisConfig AnalysisPredictor NativeConfig PaddleBuf PaddleDType PaddleTensor
            NativePaddlePredictor PaddlePlace PaddlePredictor ZeroCopyTensor create_paddle_predictor""",
    },
)
