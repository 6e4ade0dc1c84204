"""The eager mode of 1.x and its layer classes."""

from typing import TYPE_CHECKING

from paddle._core.importer import lazy
from paddle.fluid.dygraph.base import *
from paddle.fluid.dygraph.complex_numbers import ComplexVariable
from paddle.fluid.dygraph.nn import *
from paddle.nn.layer.container import LayerList, ParameterList, Sequential
from paddle.nn.layer.layers import Layer
from paddle.optimizer.decays import *

if TYPE_CHECKING:
    from paddle._editor.fluid_dygraph import *

__getattr__ = lazy(
    __name__,
    {
        "paddle.fluid.dygraph.amp": "AmpScaler amp_decorate amp_guard",
        "paddle.fluid.dygraph.checkpoint": "load_dygraph load_persistables save_dygraph save_persistables",
        "paddle.fluid.dygraph.jit": """ProgramTranslator TracedLayer TranslatedLayer declarative dygraph_to_static_func
            not_to_static""",
        "paddle.fluid.dygraph.parallel": "DataParallel Env ParallelEnv prepare_context",
        "paddle.fluid.dygraph.rnn": "GRUCell LSTMCell",
        "paddle.fluid.dygraph.static_runner": "StaticModelRunner",
    },
)
