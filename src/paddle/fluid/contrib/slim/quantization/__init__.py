"""Where `paddle.static.quantization` was up to Paddle 2.4."""

from paddle._core.importer import lazy as _lazy
from paddle.fluid.contrib.slim.quantization.post_training_quantization import PostTrainingQuantization
from paddle.static.quantization import PostTrainingQuantizationProgram, quantization_pass, utils
from paddle.static.quantization.freezing import *
from paddle.static.quantization.quantization_pass import *

__getattr__ = _lazy(__name__, {"paddle.quantization": "ImperativePTQ ImperativeQuantAware PTQConfig"})
