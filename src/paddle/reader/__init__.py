"""Readers: functions without arguments that return an iterable of samples, and ways to combine them."""

from paddle.reader import decorator
from paddle.reader.decorator import *
from paddle.reader.decorator import __all__
