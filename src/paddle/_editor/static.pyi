# Written by tools/editor_stubs.py.
from paddle.base.compiler import (
    BuildStrategy as BuildStrategy,
    CompiledProgram as CompiledProgram,
    ExecutionStrategy as ExecutionStrategy,
)
from paddle.base.framework import (
    IpuCompiledProgram as IpuCompiledProgram,
    IpuStrategy as IpuStrategy,
    Operator as Operator,
    Parameter as Parameter,
    cpu_places as cpu_places,
    cuda_places as cuda_places,
    device_guard as device_guard,
    ipu_shard_guard as ipu_shard_guard,
    mlu_places as mlu_places,
    name_scope as name_scope,
    npu_places as npu_places,
    set_ipu_shard as set_ipu_shard,
    xpu_places as xpu_places,
)
from paddle.base.parallel_executor import ParallelExecutor as ParallelExecutor
from paddle.fluid.layers import exponential_decay as exponential_decay
from paddle.fluid.optimizer import ExponentialMovingAverage as ExponentialMovingAverage
from paddle.static.debugging import Print as Print, py_func as py_func
from paddle.static.input_spec import InputSpec as InputSpec
from paddle.static.io import (
    deserialize_persistables as deserialize_persistables,
    deserialize_program as deserialize_program,
    is_persistable as is_persistable,
    load as load,
    load_from_file as load_from_file,
    load_inference_model as load_inference_model,
    load_program_state as load_program_state,
    load_vars as load_vars,
    normalize_program as normalize_program,
    save as save,
    save_inference_model as save_inference_model,
    save_to_file as save_to_file,
    save_vars as save_vars,
    serialize_persistables as serialize_persistables,
    serialize_program as serialize_program,
    set_program_state as set_program_state,
)
from paddle.static.nn.metric import accuracy as accuracy, auc as auc, ctr_metric_bundle as ctr_metric_bundle
from paddle.tensor.indexing import setitem as setitem
