"""The computations of layers, as functions."""

from types import FunctionType as _FunctionType

from paddle._core.public import public as _public
from paddle.nn.functional.activation import *
from paddle.nn.functional.common import *
from paddle.nn.functional.conv import *
from paddle.nn.functional.dropping import *
from paddle.nn.functional.extension import *
from paddle.nn.functional.flash_attention import *
from paddle.nn.functional.input import *
from paddle.nn.functional.loss import *
from paddle.nn.functional.norm import *
from paddle.nn.functional.pooling import *
from paddle.nn.functional.vision import *

# The names that 3.x also accepts, besides `input=` and `dim=`. Each applies where a function has its meaning.
_ALIASES = {
    "target": "label", "eps": "epsilon", "return_indices": "return_mask", "lambd": "threshold", "tensor": "x",
    "x1": "x", "x2": "y", "min_val": "min", "max_val": "max", "output_size": "output_sizes",
    "kernel_size": "kernel_sizes", "stride": "strides", "padding": "paddings", "dilation": "dilations",
}  # fmt: skip


def _published(function: _FunctionType) -> _FunctionType:
    code = getattr(function, "__wrapped__", function).__code__
    public = _public(aliases={alias: name for alias, name in _ALIASES.items() if name in code.co_varnames})(function)
    public.__module__ = __name__  # Where pickle looks for it.
    return public


__all__ = [name for name, value in globals().items() if type(value) is _FunctionType and name[0] != "_"]
globals().update({name: _published(globals()[name]) for name in __all__})
