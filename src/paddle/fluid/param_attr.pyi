# Written by tools/editor_stubs.py.
from paddle._core.param_attr import *
