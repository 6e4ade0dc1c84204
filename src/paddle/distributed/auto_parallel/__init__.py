"""Automatic parallelism: say how tensors are spread over a mesh of ranks, and the ops follow. Also `fleet.auto`."""

from paddle.distributed.auto_parallel.api import *
from paddle.distributed.auto_parallel.dist_model import *
from paddle.distributed.auto_parallel.engine import Engine
from paddle.distributed.auto_parallel.interface import *
from paddle.distributed.auto_parallel.local_layer import *
from paddle.distributed.auto_parallel.optimizers import *
from paddle.distributed.auto_parallel.plans import *
from paddle.distributed.auto_parallel.process_mesh import *
from paddle.distributed.auto_parallel.strategy import Strategy
