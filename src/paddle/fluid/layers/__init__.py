"""The functions that 1.x networks are built from."""

from paddle._core.importer import lazy
from paddle.base import core
from paddle.fluid.layers import nn, utils
from paddle.fluid.layers.algebra import *
from paddle.fluid.layers.control_flow import *
from paddle.fluid.layers.detection import *
from paddle.fluid.layers.distributions import *
from paddle.fluid.layers.images import *
from paddle.fluid.layers.inputs import *
from paddle.fluid.layers.io import *
from paddle.fluid.layers.learning_rate_scheduler import *
from paddle.fluid.layers.loss import *
from paddle.fluid.layers.metric_op import *
from paddle.fluid.layers.ops import *
from paddle.fluid.layers.random_ops import *
from paddle.fluid.layers.rnn import *
from paddle.fluid.layers.sequence_lod import *
from paddle.fluid.layers.shaping import *
from paddle.fluid.layers.structured import *
from paddle.fluid.layers.tensor import *
from paddle.fluid.layers.trainable import *
from paddlewheel.ir import ScriptVariable as Variable

__getattr__ = lazy(__name__, {"paddle.fluid.layers.loading": "load"})
