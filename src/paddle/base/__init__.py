"""What `paddle.fluid` was renamed to in 2.6: programs, executors and parameters.

`import paddle` passes through here, so every name is imported when it is first used.
"""

from typing import TYPE_CHECKING

from paddle._core.importer import lazy

NAMES = {
    "paddle.base.backward": "append_backward gradients",
    "paddle.base.compiler": "BuildStrategy CompiledProgram ExecutionStrategy",
    "paddle.base.parallel_executor": "ParallelExecutor",
    "paddle.base.core": """CPUPlace CUDAPinnedPlace CUDAPlace CustomPlace IPUPlace MLUPlace NPUPlace XPUPlace
        LoDTensor LoDTensorArray DenseTensor DenseTensorArray Tensor Scope _Scope is_compiled_with_cuda
        is_compiled_with_cinn is_compiled_with_npu is_compiled_with_rocm is_compiled_with_xpu""",
    "paddle.base.executor": "Executor global_scope scope_guard",
    "paddle.base.framework": """Program Variable cpu_places cuda_pinned_places cuda_places xpu_places
        default_main_program default_startup_program device_guard in_dygraph_mode in_dynamic_or_pir_mode in_pir_mode
        load_op_library name_scope program_guard require_version _non_static_mode""",
    "paddle._core.param_attr": "ParamAttr WeightNormParamAttr",
    "paddle.base.data_feeder": "DataFeeder",
    "paddle.base.dataset": "DataFeedDesc DatasetFactory InMemoryDataset QueueDataset",
    "paddle.fluid.dygraph.base": "disable_dygraph disable_imperative enable_dygraph enable_imperative",
    "paddle.base.lod_tensor": "create_lod_tensor create_random_int_lodtensor",
    "paddle.framework.flags": "get_flags set_flags",
}

if TYPE_CHECKING:
    from paddle._editor.base import *

__getattr__ = lazy(__name__, NAMES)
