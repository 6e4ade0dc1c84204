# Written by tools/editor_stubs.py.
from paddle.fluid.dygraph.amp import AmpScaler as AmpScaler, amp_decorate as amp_decorate, amp_guard as amp_guard
from paddle.fluid.dygraph.checkpoint import (
    load_dygraph as load_dygraph,
    load_persistables as load_persistables,
    save_dygraph as save_dygraph,
    save_persistables as save_persistables,
)
from paddle.fluid.dygraph.jit import (
    ProgramTranslator as ProgramTranslator,
    TracedLayer as TracedLayer,
    TranslatedLayer as TranslatedLayer,
    declarative as declarative,
    dygraph_to_static_func as dygraph_to_static_func,
    not_to_static as not_to_static,
)
from paddle.fluid.dygraph.parallel import (
    DataParallel as DataParallel,
    Env as Env,
    ParallelEnv as ParallelEnv,
    prepare_context as prepare_context,
)
from paddle.fluid.dygraph.rnn import GRUCell as GRUCell, LSTMCell as LSTMCell
from paddle.fluid.dygraph.static_runner import StaticModelRunner as StaticModelRunner
