# Written by tools/editor_stubs.py.
from paddle.base.executor import *
