"""The functions that 1.x networks are built from."""

import importlib
import importlib.util

from paddle.fluid.layers import nn, utils
from paddle.fluid.layers.algebra import *
from paddle.fluid.layers.drawn import *
from paddle.fluid.layers.images import *
from paddle.fluid.layers.inputs import *
from paddle.fluid.layers.loss import *
from paddle.fluid.layers.metric_op import *
from paddle.fluid.layers.ops import *
from paddle.fluid.layers.shaping import *
from paddle.fluid.layers.tensor import *
from paddle.fluid.layers.trainable import *

for _name in ("control_flow", "sequence_lod", "structured", "rnn", "io", "learning_rate_scheduler", "detection"):
    if importlib.util.find_spec(f"{__name__}.{_name}"):
        _module = importlib.import_module(f"{__name__}.{_name}")
        globals().update({_each: getattr(_module, _each) for _each in _module.__all__})
