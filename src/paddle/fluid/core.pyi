# Written by tools/editor_stubs.py.
from paddle.base.core import *
