"""Layers, their functional forms, initializers and helpers."""

from paddle.nn import functional, initializer, layer
from paddle.nn.layer import *
