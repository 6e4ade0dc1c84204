"""Where `paddle.static.quantization` was up to Paddle 2.4."""

from paddle._namespaces import alias as _alias, lazy as _lazy
from paddle.fluid.contrib.slim.quantization.post_training_quantization import PostTrainingQuantization
from paddle.static.quantization import PostTrainingQuantizationProgram, quantization_pass, utils
from paddle.static.quantization.freezing import *
from paddle.static.quantization.quantization_pass import *

for _module in (quantization_pass, utils):
    _alias(f"{__name__}.{_module.__name__.rpartition('.')[2]}", _module.__name__)

__getattr__ = _lazy(__name__, {"paddle.quantization": "ImperativePTQ ImperativeQuantAware PTQConfig"})
