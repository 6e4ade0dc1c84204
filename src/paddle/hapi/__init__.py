"""The high-level API: `Model`, its callbacks, and reports on a network."""

from paddle.hapi import callbacks
from paddle.hapi.dynamic_flops import flops
from paddle.hapi.model import Model
from paddle.hapi.model_summary import summary
