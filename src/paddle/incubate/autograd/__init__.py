"""Derivatives of functions, rather than of tensors that have been computed already."""

from paddle._namespaces import submodules as _submodules
from paddle.incubate.autograd import utils
from paddle.incubate.autograd.functional import *

_submodules(__name__, "primapi primx")
