# Written by tools/editor_stubs.py.
from paddle.base.data_feeder import *
