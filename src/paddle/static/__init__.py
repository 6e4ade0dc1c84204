"""Building and running programs."""

from paddle.base.backward import append_backward, gradients
from paddle.base.executor import Executor, global_scope, scope_guard
from paddle.base.param_attr import WeightNormParamAttr
from paddle.base.parameters import create_global_var, create_parameter
from paddle.static.input import data
from paddlewheel.dispatch.mode import (
    main_program as default_main_program,
    program_guard,
    startup_program as default_startup_program,
)
from paddlewheel.ir import Program, Variable
from paddlewheel.runtime.scope import Scope
