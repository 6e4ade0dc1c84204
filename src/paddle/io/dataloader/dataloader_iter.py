"""The type of `iter(loader)`, under the name that trainers test for."""

from paddle.io.reader import Epoch

_DataLoaderIterBase = Epoch
