"""The layers and functions that quantization is built from."""

from paddle.nn.quant import format, qat, quant_layers
from paddle.nn.quant.functional_layers import *
from paddle.nn.quant.quant_layers import QuantStub
from paddle.nn.quant.quantized_linear import llm_int8_linear, weight_dequantize, weight_only_linear, weight_quantize
from paddle.nn.quant.stub import Stub
