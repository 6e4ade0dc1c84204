"""Gradients in eager mode."""

from paddle.autograd.backward_mode import *
from paddle.autograd.grad_mode import *
