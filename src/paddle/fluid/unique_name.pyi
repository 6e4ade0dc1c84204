# Written by tools/editor_stubs.py.
from paddlewheel.core.unique_name import *
