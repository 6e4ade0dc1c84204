# Written by tools/editor_stubs.py.

