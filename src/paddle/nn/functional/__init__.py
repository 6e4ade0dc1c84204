"""The computations of layers, as functions."""
