"""Functions that behave as PyTorch's do where Paddle's differ, and the text helpers that 1.x had under this name."""

from paddle._core.importer import lazy
from paddle.base.compat import *
from paddle.compat.functions import *
from paddle.compat.proxy import *

__getattr__ = lazy(__name__, {})
