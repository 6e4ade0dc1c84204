"""Functions on tensors."""

import importlib as _importlib
import pkgutil as _pkgutil
from typing import TYPE_CHECKING

from paddle._core import dialect as _dialect
from paddle._core.importer import answer_for_each_other as _answer_for_each_other
from paddle._core.public import exports as _exports
from paddle.tensor import views as _views

_dialect.follow(_views.declare)
_MODULES = [_importlib.import_module(each.name) for each in _pkgutil.iter_modules(__path__, f"{__name__}.")]
_public = _exports(_MODULES)
_answer_for_each_other(_MODULES, _public)  # Paddle moved functions between these modules.
globals().update(_public)
if TYPE_CHECKING:  # Editors cannot follow the lines above.
    from paddle.tensor.array import *
    from paddle.tensor.attribute import *
    from paddle.tensor.creation import *
    from paddle.tensor.cumulative import *
    from paddle.tensor.distinct import *
    from paddle.tensor.elementwise import *
    from paddle.tensor.exchange import *
    from paddle.tensor.joining import *
    from paddle.tensor.limits import *
    from paddle.tensor.linalg import *
    from paddle.tensor.logic import *
    from paddle.tensor.manipulation import *
    from paddle.tensor.math import *
    from paddle.tensor.matrices import *
    from paddle.tensor.norms import *
    from paddle.tensor.ops import *
    from paddle.tensor.products import *
    from paddle.tensor.random import *
    from paddle.tensor.reduction import *
    from paddle.tensor.scattering import *
    from paddle.tensor.search import *
    from paddle.tensor.sizes import *
    from paddle.tensor.slicing import *
    from paddle.tensor.stat import *
    from paddle.tensor.to_string import *
    from paddle.tensor.typed import *
else:
    __all__ = list(_public)
