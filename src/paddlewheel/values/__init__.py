"""What kernels compute on, and the objects through which users hold it."""
