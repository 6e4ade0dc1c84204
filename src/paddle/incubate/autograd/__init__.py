"""Derivatives of functions, rather than of tensors that have been computed already."""

from paddle.incubate.autograd import utils
from paddle.incubate.autograd.functional import *
