# Written by tools/editor_stubs.py.
from paddle._core.param_attr import ParamAttr as ParamAttr, WeightNormParamAttr as WeightNormParamAttr
from paddle.base.backward import append_backward as append_backward, gradients as gradients
from paddle.base.compiler import (
    BuildStrategy as BuildStrategy,
    CompiledProgram as CompiledProgram,
    ExecutionStrategy as ExecutionStrategy,
)
from paddle.base.core import (
    CPUPlace as CPUPlace,
    CUDAPinnedPlace as CUDAPinnedPlace,
    CUDAPlace as CUDAPlace,
    CustomPlace as CustomPlace,
    DenseTensor as DenseTensor,
    DenseTensorArray as DenseTensorArray,
    IPUPlace as IPUPlace,
    LoDTensor as LoDTensor,
    LoDTensorArray as LoDTensorArray,
    MLUPlace as MLUPlace,
    NPUPlace as NPUPlace,
    Scope as Scope,
    Tensor as Tensor,
    XPUPlace as XPUPlace,
    is_compiled_with_cinn as is_compiled_with_cinn,
    is_compiled_with_cuda as is_compiled_with_cuda,
    is_compiled_with_npu as is_compiled_with_npu,
    is_compiled_with_rocm as is_compiled_with_rocm,
    is_compiled_with_xpu as is_compiled_with_xpu,
)
from paddle.base.data_feeder import DataFeeder as DataFeeder
from paddle.base.dataset import (
    DataFeedDesc as DataFeedDesc,
    DatasetFactory as DatasetFactory,
    InMemoryDataset as InMemoryDataset,
    QueueDataset as QueueDataset,
)
from paddle.base.executor import Executor as Executor, global_scope as global_scope, scope_guard as scope_guard
from paddle.base.framework import (
    Program as Program,
    Variable as Variable,
    cpu_places as cpu_places,
    cuda_pinned_places as cuda_pinned_places,
    cuda_places as cuda_places,
    default_main_program as default_main_program,
    default_startup_program as default_startup_program,
    device_guard as device_guard,
    in_dygraph_mode as in_dygraph_mode,
    in_dynamic_or_pir_mode as in_dynamic_or_pir_mode,
    in_pir_mode as in_pir_mode,
    load_op_library as load_op_library,
    name_scope as name_scope,
    program_guard as program_guard,
    require_version as require_version,
    xpu_places as xpu_places,
)
from paddle.base.lod_tensor import (
    create_lod_tensor as create_lod_tensor,
    create_random_int_lodtensor as create_random_int_lodtensor,
)
from paddle.base.parallel_executor import ParallelExecutor as ParallelExecutor
from paddle.fluid.dygraph.base import (
    disable_dygraph as disable_dygraph,
    disable_imperative as disable_imperative,
    enable_dygraph as enable_dygraph,
    enable_imperative as enable_imperative,
)
from paddle.framework.flags import get_flags as get_flags, set_flags as set_flags
