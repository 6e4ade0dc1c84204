"""The header of a tensor file, and the codes of the types."""

from types import SimpleNamespace

from paddle.base.core import VarDesc
from paddlewheel.formats.proto import TensorDesc

VarType = SimpleNamespace(
    TensorDesc=TensorDesc, **{key: int(each) for key, each in VarDesc.VarType.__members__.items()}
)
