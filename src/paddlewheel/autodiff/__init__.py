"""Adding gradient operations to a program."""

from paddlewheel.autodiff.backward import append_backward, gradients
from paddlewheel.autodiff.recomputation import keeping_only

__all__ = ["append_backward", "gradients", "keeping_only"]
