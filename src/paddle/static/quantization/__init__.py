"""Quantizing programs, while they train or afterwards. The arithmetic stays in floats, on whole numbers."""

from paddle._core.unsupported import refused as _refused
from paddle.static.quantization import quant_config, utils
from paddle.static.quantization.freezing import *
from paddle.static.quantization.post_training_quantization import *
from paddle.static.quantization.quantization_pass import *

WeightQuantization = _refused(
    "WeightQuantization", "Only Paddle Lite runs the files that it writes. Use PostTrainingQuantization instead."
)
