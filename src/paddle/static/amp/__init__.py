"""Mixed precision for a program that has been built already. This is also `fluid.contrib.mixed_precision`."""

from paddle.static.amp import bf16, debugging, decorator
from paddle.static.amp.bf16 import AutoMixedPrecisionListsBF16, bf16_guard, decorate_bf16
from paddle.static.amp.decorator import *

fp16_lists = fp16_utils = decorator
