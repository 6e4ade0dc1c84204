"""A program's variables."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import NoValue
from paddlewheel.schema import Spec
from paddlewheel.values.tensor import Parameter, Tensor

if TYPE_CHECKING:
    from paddlewheel.ir.block import Block
    from paddlewheel.ir.operation import Operation

GRAD = "@GRAD"


class _EitherSequence:
    """A declared shape was a tuple until 2.6 and is a list since, so ours compares and joins with both."""

    def __eq__(self: Any, other: object) -> bool:
        return isinstance(other, list | tuple) and [*self] == [*other]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self: Any) -> int:
        return hash((*self,))

    def __add__(self: Any, other: Any) -> Any:
        return type(self)([*self, *other]) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self: Any, other: Any) -> Any:
        return type(self)([*other, *self]) if isinstance(other, list | tuple) else NotImplemented


class _ShapeTuple(_EitherSequence, tuple[int, ...]):
    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return _ShapeTuple(item) if isinstance(index, slice) else item


class _ShapeList(_EitherSequence, list[int]):  # type: ignore[misc]
    def __getitem__(self, index: Any) -> Any:
        item = list.__getitem__(self, index)
        return _ShapeList(item) if isinstance(index, slice) else item


class Variable(Tensor):
    """A named value in a program, which PIR calls a `Value`. It has a tensor's methods, but no numbers.

    Making one adds it to `block`.
    """

    # What `shape` gives, where a release declared less than is known. `fluid` layers and ops get the known sizes.
    shown_shape: tuple[int, ...] | None = None
    # For `to_static`: the variable whose memory this copy would share in eager mode, and whether it would be a number.
    alias_of: Variable | None = None
    is_number = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return object.__new__(ScriptVariable if cls is Variable else cls)

    def __init__(
        self,
        block: Block,
        type: Kind | int = Kind.LOD_TENSOR,
        name: str | None = None,
        shape: Iterable[int | None] | None = None,
        dtype: dtypes.DTypeLike | None = None,
        lod_level: int | None = None,
        capacity: int | None = None,
        persistable: bool | None = None,
        error_clip: Any = None,
        stop_gradient: bool | None = None,
        is_data: bool = False,
        need_check_feed: bool = False,
        belong_to_optimizer: bool = False,
        **kwargs: Any,
    ) -> None:
        vars(self).update(kwargs)
        self.block = block
        self._name = name or unique_name.generate("_generated_var")
        self.type = Kind(type)
        self.declared_shape: tuple[int, ...] | None = None  # None until something says what it is.
        if shape is not None:
            self.set_shape(shape)
        self._dtype = dtypes.float32 if dtype is None else dtypes.as_dtype(dtype)
        self.lod_level = lod_level or 0
        self.capacity = capacity
        self._persistable = bool(persistable)
        self.error_clip = error_clip
        # Only a flag that was set stops gradients. One that was inherited is just reported, since scripts
        # often clear the flag of an input after they have built on it.
        self.stops_gradient = stop_gradient
        self.inherits_stop = False
        self.is_data = is_data
        self.need_check_feed = need_check_feed
        self.belong_to_optimizer = belong_to_optimizer
        self.op: Operation | None = None
        block.vars[self.name] = self
        block.program.changed()

    @property
    def _torch(self) -> Any:  # type: ignore[override]
        raise NoValue(
            f"`{self.name}` is a variable of a program, so it has no value yet.",
            hint="Fetch it with Executor.run. To branch or loop on it, use paddle.static.nn.cond or while_loop.",
        )

    @property
    def spec(self) -> Spec:
        return Spec(self.declared_shape or (), self._dtype, self.lod_level, self.type)

    def set_shape(self, shape: Iterable[int | None]) -> None:
        self.shown_shape = None
        self.declared_shape = tuple(-1 if size is None or size < 0 else int(size) for size in shape)

    def set_spec(self, spec: Spec) -> None:
        self.set_shape(spec.shape)
        self._dtype, self.lod_level, self.type = spec.dtype, spec.lod_level or 0, spec.kind

    @property
    def shape(self) -> Any:
        is_hidden = self.shown_shape is not None and self.block.program.dialect.unknown_sizes
        sizes = self.shown_shape if is_hidden else self.declared_shape
        return (_ShapeList if self.block.program.is_pir else _ShapeTuple)(sizes or ())

    @property
    def ndim(self) -> int:
        return len(self.declared_shape or ())

    @property
    def dtype(self) -> dtypes.DType:
        return self._dtype

    @property
    def persistable(self) -> bool:
        return self._persistable

    @persistable.setter
    def persistable(self, persistable: bool) -> None:
        self._persistable = bool(persistable)
        self.block.program.changed()

    @property
    def stop_gradient(self) -> bool:
        return self.inherits_stop if self.stops_gradient is None else self.stops_gradient

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        self.stops_gradient = bool(stop)
        self.block.program.changed()

    @property
    def grad_name(self) -> str:
        return self.name + GRAD

    @property
    def is_parameter(self) -> bool:
        return isinstance(self, Parameter)

    def get_defining_op(self) -> Operation | None:
        declaration = self.block.declaration(self)
        return declaration if declaration and self.block.program.is_pir else self.op or declaration

    def _set_error_clip(self, error_clip: Any) -> None:
        self.error_clip = error_clip

    def is_same(self, other: object) -> bool:
        return self is other

    def copy_to(self, block: Block) -> Any:
        """Declare the same variable in another block."""
        twin = copy.copy(self)
        twin.block, twin.op = block, None
        block.vars[self.name] = twin
        block.program.changed()
        return twin

    def __copy__(self) -> Any:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def to_string(self, throw_on_error: bool = True, with_details: bool = False) -> str:
        role = "param" if self.is_parameter else "persist var" if self.persistable else "var"
        if self.type not in (Kind.LOD_TENSOR, Kind.SELECTED_ROWS, Kind.LOD_TENSOR_ARRAY):
            return f"{role} {self.name} : {self.type.name}"
        text = f"{role} {self.name} : {self.type.name}.shape{self.declared_shape or ()}.dtype({self._dtype.label})"
        if self.lod_level:
            text += f".lod_level({self.lod_level})"
        text += f".stop_gradient({self.stop_gradient})"
        details = ("error_clip", *("optimize_attr", "regularizer", "do_model_average") * self.is_parameter)
        return text + "".join(f".{key}({getattr(self, key)})" for key in details if with_details)

    def __repr__(self) -> str:
        return self.to_string()

    __str__ = _to_readable_code = __repr__


class _CoversTensors(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) if cls is ScriptVariable else super().__instancecheck__(instance)


class ScriptVariable(Variable, metaclass=_CoversTensors):
    """The class of every variable, which scripts know as `Variable`. As in Paddle, eager tensors count as instances."""


ScriptVariable.__name__ = "Variable"


class ParameterVariable(ScriptVariable, Parameter):
    """A parameter of a program."""

    def __init__(self, block: Block, shape: Iterable[int], dtype: dtypes.DTypeLike, name: str | None = None) -> None:
        super().__init__(block, name=name, shape=shape, dtype=dtype, persistable=True, stop_gradient=False)
        self.optimize_attr = {"learning_rate": 1.0}
