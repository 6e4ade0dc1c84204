"""Building and running programs."""

from typing import TYPE_CHECKING

from paddle._core.importer import lazy
from paddle._core.param_attr import WeightNormParamAttr
from paddle._core.parameters import create_global_var, create_parameter
from paddle.base.backward import append_backward, gradients
from paddle.base.executor import Executor, global_scope, scope_guard
from paddle.static.input import data
from paddlewheel.dispatch.mode import (
    main_program as default_main_program,
    program_guard,
    startup_program as default_startup_program,
)
from paddlewheel.ir import Program, ScriptVariable as Variable
from paddlewheel.runtime.scope import Scope

if TYPE_CHECKING:
    from paddle._editor.static import *

__getattr__ = lazy(
    __name__,
    {
        "paddle.base.compiler": "BuildStrategy CompiledProgram ExecutionStrategy",
        "paddle.base.parallel_executor": "ParallelExecutor",
        "paddle.base.framework": """IpuCompiledProgram IpuStrategy Operator Parameter cpu_places cuda_places
            device_guard ipu_shard_guard mlu_places name_scope npu_places set_ipu_shard xpu_places""",
        "paddle.fluid.layers": "exponential_decay",
        "paddle.fluid.optimizer": "ExponentialMovingAverage",
        "paddle.static.input_spec": "InputSpec",
        "paddle.static.io": """deserialize_persistables deserialize_program is_persistable load load_from_file
            load_inference_model load_program_state load_vars normalize_program save save_inference_model save_to_file
            save_vars serialize_persistables serialize_program set_program_state""",
        "paddle.static.debugging": "Print py_func",
        "paddle.tensor.indexing": "setitem",
        "paddle.static.nn.metric": "accuracy auc ctr_metric_bundle",
    },
)
