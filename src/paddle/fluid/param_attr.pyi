# Written by tools/editor_stubs.py.
from paddle.base.param_attr import *
