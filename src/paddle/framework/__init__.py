"""Modes, element types, random state, flags, and saving objects."""
