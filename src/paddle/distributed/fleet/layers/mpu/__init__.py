"""Layers whose weights are split over the ranks of the model-parallel group."""

from paddle.distributed.fleet.layers.mpu.mp_layers import *
from paddle.distributed.fleet.layers.mpu.random import *
