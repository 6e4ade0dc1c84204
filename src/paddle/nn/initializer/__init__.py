"""The first values of parameters."""

from paddle._core.importer import lazy as _lazy
from paddle._core.initializer import Constant, Initializer, set_global_initializer
from paddle.nn.initializer.constant_init import Assign, Bilinear, ConstantInitializer, Dirac, NumpyArrayInitializer
from paddle.nn.initializer.lazy_init import LazyGuard
from paddle.nn.initializer.random_init import *

__getattr__ = _lazy(__name__, {})
