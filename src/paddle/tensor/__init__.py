"""Functions on tensors. Importing this also attaches them to `Tensor` as methods and operators."""

import importlib as _importlib
import pkgutil as _pkgutil

from paddle.tensor import operators as _operators, publishing as _publishing

_operators.attach()
_MODULES = [_importlib.import_module(each.name) for each in _pkgutil.iter_modules(__path__, f"{__name__}.")]
_public = _publishing.publish(_MODULES)
globals().update(_public)
__all__ = list(_public)
