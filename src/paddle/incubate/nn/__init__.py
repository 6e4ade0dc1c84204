"""Paddle's fused layers. Here they are composed of ordinary ops, so they run on any device."""

from paddle.incubate.nn import functional
from paddle.incubate.nn.layer.fused_dropout_add import FusedDropoutAdd
from paddle.incubate.nn.layer.fused_linear import FusedLinear
from paddle.incubate.nn.layer.fused_transformer import *
from paddle.incubate.nn.loss import identity_loss
from paddle.nn import Dropout as FusedDropout
