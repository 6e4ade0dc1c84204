"""Layers for tensor parallelism."""
