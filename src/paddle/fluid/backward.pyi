# Written by tools/editor_stubs.py.
from paddle.base.backward import *
