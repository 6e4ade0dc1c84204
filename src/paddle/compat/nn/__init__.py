"""Layers with PyTorch's arguments and layouts."""

from paddle.compat.nn import functional
from paddle.compat.nn.layers import *
from paddle.compat.nn.transformer import MultiheadAttention
