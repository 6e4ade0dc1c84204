"""What is out of scope, or not implemented.

Libraries import these names unguarded, so they exist, and using one says what to do instead.
"""

from __future__ import annotations

import dis
import inspect
import re
from types import FunctionType
from typing import Any, NoReturn

from paddlewheel.core.errors import Unimplemented

PARAMETER_SERVERS = "Parameter servers are not supported. Train with paddle.distributed's collective mode instead."
VENDOR_DEVICES = "Only CPUs and CUDA GPUs are supported. Use CPUPlace or CUDAPlace instead."
COMPILERS = "TensorRT, CINN and Paddle's own oneDNN passes are not supported. Programs are compiled without them."
NOT_IMPLEMENTED = "It is part of Paddle, but Paddlewheel does not implement it."
_OUT_OF_SCOPE = {
    r"ps|pslib|rpc|parameter_server\w*|transpiler|downpour|communicator|\w*heter\w*": PARAMETER_SERVERS,
    r"(\w+_)?(xpu|ipu|npu|mlu|ascend)(_\w+)?": VENDOR_DEVICES,
    r"cinn\w*|tensorrt|\w*(mkldnn|onednn)\w*": COMPILERS,
    r"(_legacy)?_C_ops": "Paddlewheel has no private entry for this op. Call its public function.",
}


def reason_for(path: str) -> str:
    """Why the dotted name of something that we lack cannot be used."""
    if not path.startswith("paddle"):
        return "Paddle took it from a package that is not installed, or that no longer has it."
    matching = (why for parts, why in _OUT_OF_SCOPE.items() if re.search(rf"\.({parts})(\.|$)", path))
    return next(matching, NOT_IMPLEMENTED)


def refused(name: str, reason: str) -> Any:
    """A class that can be imported and subclassed, but raises when it is called."""

    def refuse(self: Any, *args: Any, **keywords: Any) -> None:
        raise Unimplemented(f"{name} is not available.", hint=reason)

    return type(name, (), {"__init__": refuse, "__doc__": reason})


class Refusal:
    """Stands for a class, a function or a value. It can be imported, subclassed and named in an annotation."""

    def __init__(self, path: str, reason: str) -> None:
        self.__name__, self._path, self.__doc__ = path.rpartition(".")[2], path, reason

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise Unimplemented(f"{self._path} is not available.", hint=self.__doc__)

    __call__ = __bool__ = __len__ = __iter__ = __contains__ = __index__ = __float__ = __str__ = __fspath__ = _refuse
    __add__ = __radd__ = __mul__ = __rmul__ = __enter__ = __exit__ = _refuse

    def __eq__(self, other: object) -> bool:
        return self._refuse() if isinstance(other, str | int | float) else self is other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<{self._path}, which is not available>"

    def __getattr__(self, name: str) -> Refusal:
        if name.startswith("_"):
            raise AttributeError(f"{vars(self).get('_path')} is not available, so it has no {name}. {self.__doc__}")
        return Refusal(f"{self._path}.{name}", str(self.__doc__))

    def __getitem__(self, other: Any) -> Refusal:
        return self

    __or__ = __ror__ = __getitem__

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        return (type(self.__name__, (), {"__new__": staticmethod(self._refuse)}),)

    def __instancecheck__(self, instance: Any) -> bool:
        return False

    __subclasscheck__ = __instancecheck__


def only_refuses(value: Any) -> bool:
    """Whether every call of a function or a class raises `Unimplemented`."""
    if isinstance(value, Refusal):
        return True
    function = value.__init__ if isinstance(value, type) else getattr(value, "__func__", value)  # type: ignore[misc]
    if not isinstance(function, FunctionType):
        return False
    code = getattr(inspect.unwrap(function), "__code__", function.__code__)
    if "Unimplemented" not in code.co_names:
        return False
    return not any(each.opname.startswith("RETURN") for each in dis.get_instructions(code))
