"""Turning a Python function into a program: rewriting its source, and building ops of its branches and loops."""
