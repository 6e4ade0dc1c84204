"""What a layer written as a function needs: parameters named after it, temporaries, and `append_op` in either mode."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from paddle._core.initializer import Initializer
from paddle._core.param_attr import ParamAttr
from paddle._core.parameters import new_parameter, new_state
from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import beside, mode, op_types
from paddlewheel.dispatch.replay import guess_mode
from paddlewheel.ir import Program, Variable
from paddlewheel.ops.math import arithmetic
from paddlewheel.values.tensor import Tensor


def layer_scope(kind: str, name: str | None = None) -> contextlib.AbstractContextManager[str]:
    """Gives the layer's name, such as `fc_0`, which starts the names of its parameters and temporaries."""
    return mode.named(kind, name or unique_name.generate(kind))


def new_weight(
    prefix: str, attr: Any, shape: Sequence[int], dtype: Any, default_initializer: Initializer | None = None
) -> Any:
    return new_parameter(prefix, attr, shape, dtype, False, default_initializer)


class LayerHelperBase:
    def __init__(self, name: str, layer_type: str) -> None:
        self.name, self.layer_type = name, layer_type

    @property
    def main_program(self) -> Program:
        return mode.main_program()

    @property
    def startup_program(self) -> Program:
        return mode.startup_program()

    get_default_dtype = staticmethod(lambda: dtypes.default().label)
    set_default_dtype = staticmethod(dtypes.set_default)

    def to_variable(self, value: Any, name: str | None = None) -> Tensor:
        return value if isinstance(value, Tensor) else Tensor(value, name=name)

    def create_parameter(
        self,
        attr: Any,
        shape: Sequence[int],
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        stop_gradient: bool = False,
        type: Any = None,
    ) -> Any:
        parameter = new_parameter(self.name, attr, shape, dtype, is_bias, default_initializer)
        if stop_gradient and parameter is not None:
            parameter.stop_gradient = True
        return parameter

    def create_variable_for_type_inference(self, dtype: Any, stop_gradient: bool = False, shape: Any = None) -> Tensor:
        """A place for an op's result, which gets its shape and type from the op."""
        name = unique_name.generate(f"{self.name}.tmp")
        return self.create_variable(name=name, shape=shape, dtype=dtype, stop_gradient=stop_gradient or None)

    def create_variable(self, *args: Any, **kwargs: Any) -> Tensor:
        return beside.blank(*args, **kwargs)

    def create_global_variable(self, persistable: bool = False, *args: Any, **kwargs: Any) -> Variable:
        return self.main_program.global_block().create_var(*args, persistable=persistable, **kwargs)

    def create_or_get_global_variable(self, name: str, *args: Any, **kwargs: Any) -> tuple[Variable, bool]:
        """The variable, and whether it is new."""
        known = self.main_program.global_block().vars.get(name)
        return (self.create_global_variable(*args, name=name, **kwargs), True) if known is None else (known, False)

    def get_parameter(self, name: str) -> Variable:
        parameter = self.main_program.global_block().var(name)
        if not parameter.is_parameter:
            raise InvalidArgument(f"The variable {name!r} is not a parameter.")
        return parameter

    def set_variable_initializer(self, var: Variable, initializer: Initializer) -> None:
        """Have the startup program fill `var`, which therefore lives in the scope."""
        var.persistable = True
        new_state(var.name, var.shape, var.dtype, initializer)

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
        stop_gradient: bool = False,
    ) -> Any:
        """Add an op by its type and slots. Eagerly it runs at once, and fills the tensors in `outputs`."""
        return op_types.append(type, inputs, outputs, attrs, stop_gradient)


class LayerHelper(LayerHelperBase):
    """`LayerHelper("my_layer", **locals())` reads `name`, `param_attr`, `bias_attr` and `act` from those."""

    def __init__(self, layer_type: str, **kwargs: Any) -> None:
        guess_mode(*kwargs.values())
        self.kwargs = kwargs
        super().__init__(kwargs.get("name") or unique_name.generate(layer_type), layer_type)

    def multiple_input(self, input_param_name: str = "input") -> list[Tensor]:
        return as_list(self.kwargs.get(input_param_name))

    def input(self, input_param_name: str = "input") -> Tensor:
        inputs = self.multiple_input(input_param_name)
        if len(inputs) != 1:
            raise InvalidArgument(f"{self.layer_type} takes one `{input_param_name}`, but got {len(inputs)}.")
        return inputs[0]

    def input_dtype(self, input_param_name: str = "input") -> dtypes.DType | None:
        return _one_dtype(self.multiple_input(input_param_name), self.layer_type)

    @property
    def param_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("param_attr"))

    @property
    def bias_attr(self) -> Any:
        return ParamAttr._to_attr(self.kwargs.get("bias_attr"))

    def multiple_param_attr(self, length: int) -> list[Any]:
        return one_attr_each(self.param_attr, length)

    def iter_inputs_and_params(self, input_param_name: str = "input") -> Iterator[tuple[Tensor, Any]]:
        inputs = self.multiple_input(input_param_name)
        return zip(inputs, self.multiple_param_attr(len(inputs)), strict=True)

    def append_bias_op(self, input_var: Tensor, dim_start: int = 1, dim_end: int | None = None) -> Tensor:
        """Add a bias that covers the axes from `dim_start` to `dim_end`."""
        bias = self.create_parameter(self.bias_attr, input_var.shape[dim_start:dim_end], input_var.dtype, is_bias=True)
        with mode.named(self.layer_type, self.name):
            return input_var if bias is None else arithmetic.add(input_var, bias, axis=dim_start)

    def append_activation(self, input_var: Tensor) -> Tensor:
        with mode.named(self.layer_type, self.name):
            return op_types.activated(input_var, self.kwargs.get("act"))


class LayerObjectHelper(LayerHelperBase):
    """The `_helper` of a `Layer`."""

    def __init__(self, name: str) -> None:
        super().__init__(name, name)

    def input_dtype(self, inputs_in: Any) -> dtypes.DType | None:
        return _one_dtype(as_list(inputs_in), self.layer_type)

    def iter_inputs_and_params(self, inputs_in: Any, param_attr_in: Any = None) -> Iterator[tuple[Tensor, Any]]:
        inputs = as_list(inputs_in)
        return zip(inputs, one_attr_each(ParamAttr._to_attr(param_attr_in), len(inputs)), strict=True)

    def append_activation(
        self, input_var: Tensor, act: Any = None, use_cudnn: bool | None = None, use_mkl_dnn: bool | None = None
    ) -> Tensor:
        return op_types.activated(input_var, act)


def _one_dtype(inputs: list[Tensor], layer_type: str) -> dtypes.DType | None:
    found = {each.dtype for each in inputs}
    if len(found) > 1:
        raise InvalidArgument(f"The inputs of {layer_type} must have one type, but have {found}.")
    return next(iter(found), None)


def one_attr_each(attr: Any, count: int) -> list[Any]:
    attrs = list(attr) if isinstance(attr, list | tuple) else [attr]
    if len(attrs) not in (1, count):
        raise InvalidArgument(f"{count} inputs need one ParamAttr or {count}, but got {len(attrs)}.")
    return attrs * (count // len(attrs))
