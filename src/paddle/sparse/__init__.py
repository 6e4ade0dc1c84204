"""Tensors that keep only their elements that are not zero. They are for eager mode."""

from paddle._core.importer import lazy as _lazy
from paddle.sparse.binary import *
from paddle.sparse.creation import *
from paddle.sparse.unary import *

__getattr__ = _lazy(__name__, {})
