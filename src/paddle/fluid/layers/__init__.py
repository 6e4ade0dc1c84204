"""The functions that 1.x networks are built from."""

import importlib
import importlib.util

from paddle.fluid.layers.inputs import *

for _name in [
    "tensor",
    "ops",
    "nn",
    "loss",
    "metric_op",
    "device",
    "control_flow",
    "sequence_lod",
    "rnn",
    "io",
    "learning_rate_scheduler",
    "detection",
]:
    if importlib.util.find_spec(f"{__name__}.{_name}"):
        _module = importlib.import_module(f"{__name__}.{_name}")
        globals().update({_each: getattr(_module, _each) for _each in _module.__all__})
