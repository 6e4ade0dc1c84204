"""Paddle's files. `model` reads and writes whole models, and every save goes through `atomic`."""
