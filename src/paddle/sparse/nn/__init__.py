"""Layers for sparse tensors, whose channels come last and are dense."""

from paddle.sparse.nn import functional
from paddle.sparse.nn.layer import *
