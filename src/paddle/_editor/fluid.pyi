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
from paddle.fluid.dataset import (
    DataFeedDesc as DataFeedDesc,
    DatasetFactory as DatasetFactory,
    InMemoryDataset as InMemoryDataset,
    QueueDataset as QueueDataset,
)
from paddle.fluid.dygraph import (
    FC as FC,
    NCE as NCE,
    BatchNorm as BatchNorm,
    BCELoss as BCELoss,
    BilinearTensorProduct as BilinearTensorProduct,
    ComplexVariable as ComplexVariable,
    Conv2D as Conv2D,
    Conv2DTranspose as Conv2DTranspose,
    Conv3D as Conv3D,
    Conv3DTranspose as Conv3DTranspose,
    Dropout as Dropout,
    Embedding as Embedding,
    Flatten as Flatten,
    GroupNorm as GroupNorm,
    GRUUnit as GRUUnit,
    InstanceNorm as InstanceNorm,
    L1Loss as L1Loss,
    Layer as Layer,
    LayerNorm as LayerNorm,
    Linear as Linear,
    MSELoss as MSELoss,
    NLLLoss as NLLLoss,
    Pool2D as Pool2D,
    PRelu as PRelu,
    SpectralNorm as SpectralNorm,
    TreeConv as TreeConv,
    load_dygraph as load_dygraph,
    save_dygraph as save_dygraph,
)
from paddle.fluid.dygraph.base import (
    disable_dygraph as disable_dygraph,
    disable_imperative as disable_imperative,
    enable_dygraph as enable_dygraph,
    enable_imperative as enable_imperative,
)
from paddle.fluid.input import embedding as embedding, one_hot as one_hot
from paddle.fluid.io import (
    load as load,
    load_program_state as load_program_state,
    save as save,
    set_program_state as set_program_state,
)
from paddle.fluid.transpiler import (
    DistributeTranspiler as DistributeTranspiler,
    DistributeTranspilerConfig as DistributeTranspilerConfig,
    memory_optimize as memory_optimize,
    release_memory as release_memory,
)
from paddle.framework.flags import get_flags as get_flags, set_flags as set_flags
