"""Paddle's fused functions, composed of ordinary ops."""

from paddle.incubate.nn.functional.pointwise import *
from paddle.incubate.nn.functional.transformer import *
from paddle.nn.functional import swiglu
