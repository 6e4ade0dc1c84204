# Written by tools/editor_stubs.py.
from paddle.base.framework import *
