"""Adding gradient operations to a program."""

from paddlewheel.autodiff.backward import append_backward, gradients

__all__ = ["append_backward", "gradients"]
