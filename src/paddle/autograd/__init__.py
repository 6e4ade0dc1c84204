"""Gradients in eager mode."""

from paddle.autograd import ir_backward
from paddle.autograd.autograd import *
from paddle.autograd.backward_mode import *
from paddle.autograd.grad_mode import *
from paddle.autograd.grad_mode import no_grad_
from paddle.autograd.py_layer import *
from paddle.autograd.py_layer import EagerPyLayer, EagerPyLayerContext
