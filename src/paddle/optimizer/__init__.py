"""Optimizers and learning-rate schedules, for eager code and for programs."""

from paddle.optimizer import lr
from paddle.optimizer.adam import *
from paddle.optimizer.adaptive import *
from paddle.optimizer.lbfgs import LBFGS
from paddle.optimizer.optimizer import Optimizer
from paddle.optimizer.sgd import *

__all__ = [
    "ASGD", "LBFGS", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "Lamb", "Momentum", "NAdam", "Optimizer",
    "RAdam", "RMSProp", "Rprop",
]  # fmt: skip
