"""Arithmetic, elementwise functions, reductions and transforms."""
