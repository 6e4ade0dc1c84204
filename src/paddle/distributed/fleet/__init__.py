"""Collective training: one strategy object sets up data, tensor and optimizer parallelism."""
