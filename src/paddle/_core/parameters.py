"""Making the values that outlive a step: parameters, and state such as an optimizer's.

In eager mode they are tensors. In a program they are persistable variables, which the startup program fills.
"""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from paddle._core.initializer import Constant, Initializer, XavierUniform, global_initializer
from paddle._core.lazy_parameters import LazyParameter, postponing
from paddle._core.param_attr import ParamAttr, WeightNormParamAttr
from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.errors import InvalidArgument, WrongType, of_type
from paddlewheel.dispatch import building, mode
from paddlewheel.ir import ParameterVariable, Variable, former_names
from paddlewheel.ops.creation import constants, copies
from paddlewheel.values.tensor import Parameter, Tensor, as_parameter


class _Guard(threading.local):
    made: weakref.WeakValueDictionary[int, Parameter] | None = None


_guard = _Guard()


@contextlib.contextmanager
def noting_parameters() -> Iterator[None]:
    """Keep track of the eager parameters that this thread makes inside the block."""
    before, _guard.made = _guard.made, weakref.WeakValueDictionary()
    try:
        yield
    finally:
        _guard.made = before


def noted_parameters() -> list[Parameter]:
    """Those of the innermost `noting_parameters` that are still alive."""
    return list((_guard.made or {}).values())


def _initialize(variable: Variable, initializer: Initializer) -> None:
    startup = mode.startup_program().global_block()
    known = startup.vars.get(variable.name)
    if known is None or known.op is None or known.shape != variable.shape or known.dtype is not variable.dtype:
        initializer(variable if variable.block is startup else variable.copy_to(startup), startup)


def _initial_tensor(shape: Sequence[int], dtype: dtypes.DType, initializer: Initializer) -> Tensor:
    with mode.eager():
        if type(initializer).__call__ is Initializer.__call__ and type(initializer).forward is Initializer.forward:
            return initializer._make(tuple(shape), dtype, initializer._eager_seed(), None)
        tensor = constants.full(shape=shape, dtype=dtype)
        initializer(tensor, None)
        return tensor


def new_state(name: str, shape: Sequence[int], dtype: dtypes.DTypeLike, initializer: Initializer) -> Tensor:
    """A persistable tensor or variable with exactly this name, through which no gradient flows."""
    dtype = dtypes.as_dtype(dtype)
    if (block := building.own_block()) is None:
        tensor = _initial_tensor(shape, dtype, initializer)
        tensor.name, tensor.persistable = name, True
        return tensor
    variable = block.create_var(name, shape=shape, dtype=dtype, persistable=True, stop_gradient=True)
    former_names.note(variable, name)
    _initialize(variable, initializer)
    return variable


def new_parameter(
    prefix: str,
    attr: Any,
    shape: Sequence[int],
    dtype: dtypes.DTypeLike | None = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Any:
    """A parameter of the layer `prefix`, named as `fc_0.w_0` or `fc_0.b_0` unless `attr` names it. None if it is False.

    In a program, a name that is taken gives the parameter that has it.
    """
    attr = ParamAttr._to_attr(attr)
    if attr is False:
        return None
    of_type(attr, ParamAttr, "one ParamAttr", "attr")
    dtype, shape = dtypes.or_default(dtype), [int(size) for size in shape]
    name = attr.name or unique_name.generate(f"{prefix}.{'b' if is_bias else 'w'}")
    if any(size < 0 for size in shape):
        raise InvalidArgument(f"The parameter {name!r} needs a fully known shape, but it would be {shape}.")
    initializer = attr.initializer or global_initializer(is_bias) or default_initializer
    if initializer is None and not is_bias and not dtype.is_inexact:
        raise WrongType(f"The parameter {name!r} has the type {dtype.label}, so it needs an initializer.")
    initializer = initializer or (Constant() if is_bias else XavierUniform())
    if isinstance(attr, WeightNormParamAttr):
        return _normalized_weight(prefix, name, attr, shape, dtype, initializer)
    parameter: Parameter
    if (block := building.own_block()) is not None:
        shared = block.vars.get(name)
        if isinstance(shared, ParameterVariable):
            if shared.shape != shape:
                raise InvalidArgument(f"The parameter {name!r} has the shape {list(shared.shape)}, not {shape}.")
            _initialize(shared, initializer)
            return shared
        parameter = ParameterVariable(block, shape, dtype, name)
        former_names.note(parameter, prefix)
        _initialize(parameter, initializer)
    elif postponing.get():
        parameter = LazyParameter(name, shape, dtype, lambda: _initial_tensor(shape, dtype, initializer))
    else:
        parameter = as_parameter(_initial_tensor(shape, dtype, initializer), name)
        if _guard.made is not None:
            _guard.made[id(parameter)] = parameter
    parameter.trainable, parameter.regularizer = attr.trainable, attr.regularizer
    parameter.optimize_attr = {"learning_rate": attr.learning_rate}
    parameter.need_clip, parameter.do_model_average = attr.need_clip, attr.do_model_average
    if (clip := getattr(attr, "gradient_clip", None)) is not None:
        if block is None:
            raise InvalidArgument("`gradient_clip` is for programs.", hint="Give the optimizer a `grad_clip`.")
        vars(parameter)["gradient_clip_attr"] = clip
    return parameter


def _normalized_weight(
    prefix: str, name: str, attr: WeightNormParamAttr, shape: list[int], dtype: dtypes.DType, initializer: Initializer
) -> Tensor:
    """`g · v / ‖v‖`, of the parameters `<name>_g` and `<name>_v`. It starts equal to `v`."""
    if building.own_block() is None:
        raise InvalidArgument("WeightNormParamAttr is for programs.", hint="Use paddle.nn.utils.weight_norm.")
    axes = [axis for axis in range(len(shape)) if attr.dim is None or axis != attr.dim % len(shape)]

    def part(suffix: str, sizes: list[int], start: Initializer) -> Any:
        plain = ParamAttr()
        vars(plain).update(vars(attr), name=name + suffix, initializer=start)
        return new_parameter(prefix, plain, sizes, dtype)

    def norm(weight: Tensor) -> Tensor:
        return (weight.square().sum(axes, keepdim=True) if axes else weight.square()).sqrt()

    length = part("_g", [1 if axis in axes else size for axis, size in enumerate(shape)], Constant())
    direction = part("_v", shape, initializer)
    with mode.building(mode.startup_program()):
        copies.assign(norm(direction), out=length)
    return direction * (length / norm(direction))


def _check_shape(shape: Any) -> None:
    if not isinstance(shape, list | tuple | np.ndarray) or not all(isinstance(n, int | np.integer) for n in shape):
        raise WrongType(f"`shape` must be a list of integers, but got {shape!r}.")


def create_parameter(
    shape: Sequence[int],
    dtype: dtypes.DTypeLike,
    name: str | None = None,
    attr: ParamAttr | None = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    """Make a trainable parameter. Weights start from Xavier's uniform distribution and biases from zero."""
    _check_shape(shape)
    if not isinstance(attr, ParamAttr | Initializer | str | None) or not isinstance(
        default_initializer, Initializer | None
    ):
        raise WrongType(f"Expected a ParamAttr and an initializer, but got {attr!r} and {default_initializer!r}.")
    prefix = name or unique_name.generate("create_parameter")
    return new_parameter(prefix, attr or ParamAttr(name), shape, dtype, is_bias, default_initializer)


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: dtypes.DTypeLike,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Tensor:
    """Make a variable that the startup program fills with `value`.

    It lives in the scope whatever `persistable` says, since it could not be read otherwise. `force_cpu` is a hint.
    """
    _check_shape(shape)
    return new_state(name or former_names.generate("_generated_var", "global_var"), shape, dtype, Constant(value))
