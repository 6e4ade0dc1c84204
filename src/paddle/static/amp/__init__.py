"""Mixed precision for a program that has been built already. This is also `fluid.contrib.mixed_precision`."""

from paddle._namespaces import alias as _alias
from paddle.static.amp import bf16, debugging, decorator
from paddle.static.amp.bf16 import AutoMixedPrecisionListsBF16, bf16_guard, decorate_bf16
from paddle.static.amp.decorator import *

fp16_lists = fp16_utils = decorator
for _name in ("fp16_lists", "fp16_utils"):
    _alias(f"{__name__}.{_name}", decorator.__name__)
