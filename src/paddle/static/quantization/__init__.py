"""Quantizing programs, while they train or afterwards. The arithmetic stays in floats, on whole numbers."""

from paddle.static.quantization import quant_config, utils
from paddle.static.quantization.freezing import *
from paddle.static.quantization.post_training_quantization import *
from paddle.static.quantization.quantization_pass import *
