# Written by tools/editor_stubs.py.
from paddle.base.layer_helper import *
