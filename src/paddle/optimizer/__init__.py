"""Optimizers and learning-rate schedules, for eager code and for programs."""

from paddle._namespaces import alias as _alias
from paddle.optimizer import lr
from paddle.optimizer.adam import *
from paddle.optimizer.adaptive import *
from paddle.optimizer.lbfgs import LBFGS
from paddle.optimizer.optimizer import Optimizer
from paddle.optimizer.plain import *

__all__ = [
    "ASGD", "LBFGS", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "Lamb", "Momentum", "NAdam", "Optimizer",
    "RAdam", "RMSProp", "Rprop",
]  # fmt: skip

for _module, _names in {
    "adam": "adamw adamax lamb nadam radam",
    "adaptive": "adadelta adagrad rmsprop",
    "plain": "sgd momentum asgd rprop",
}.items():
    for _name in _names.split():
        _alias(f"{__name__}.{_name}", f"{__name__}.{_module}")
