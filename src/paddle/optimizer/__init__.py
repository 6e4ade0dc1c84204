"""Optimizers and learning-rate schedules, for eager code and for programs."""

from paddle.optimizer import lr
from paddle.optimizer.adam import *
from paddle.optimizer.adaptive import *
from paddle.optimizer.optimizer import Optimizer
from paddle.optimizer.plain import *
