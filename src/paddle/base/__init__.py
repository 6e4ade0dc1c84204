"""What `paddle.fluid` was renamed to in 2.6: programs, executors and parameters."""
