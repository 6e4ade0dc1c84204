"""Branches, loops and tensor arrays: Python's own in eager mode, and blocks and variables in a program."""
