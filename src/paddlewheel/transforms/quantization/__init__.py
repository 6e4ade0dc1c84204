"""Quantizing the first block of a program. The arithmetic stays in floats, on whole numbers."""
