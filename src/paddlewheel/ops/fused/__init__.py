"""The fused operators that Paddle's exports and inference passes leave in a model."""
