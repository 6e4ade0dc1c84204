"""`Layer`, the base of every network. One class runs eagerly and builds programs."""

from __future__ import annotations

import functools
import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from paddle._core import dialect
from paddle._core.initializer import Initializer
from paddle._core.parameters import new_parameter
from paddle._core.signatures import formerly
from paddle.nn.layer import generated_keys, state
from paddle.nn.layer.last_mode import last_mode
from paddle.nn.layer.members import HookRemoveHelper, add_hook
from paddle.nn.layer.tree import LayerTree
from paddle.tensor import creation
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core import dtypes, places, unique_name
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, Unimplemented, WrongType
from paddlewheel.dispatch import beside, mode
from paddlewheel.ir import Variable
from paddlewheel.values import moving
from paddlewheel.values.tensor import Tensor

Hook = Callable[..., Any]
in_declarative_mode = in_to_static_mode = mode.is_capturing

_WORD_START = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


_IncompatibleKeys = IncompatibleKeys


def _build_on_first_call(layer: Layer, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """A layer of 1.x can make its parameters in `_build_once`, from the shapes of its first inputs."""
    if not layer._built:
        layer._build_once(*inputs, **kwargs)
        layer._built = True
        state.take_kept(layer)


class Layer(LayerTree, Tracked):
    """A network or a part of one. A subclass makes its parameters and sublayers in `__init__` and defines `forward`.

    `name_scope` starts the generated names of its parameters; by default it is the class name in snake case.
    """

    _keeps_float32 = False  # For layers whose parameters `float16` and `bfloat16` leave alone.
    _built = False  # Whether `_build_once` has run.

    def __init__(self, name_scope: str | None = None, dtype: dtypes.DTypeLike = "float32") -> None:
        LayerTree.__init__(self)
        vars(self).update(
            training=True,
            _full_name=unique_name.generate(name_scope or _WORD_START.sub("_", type(self).__name__).lower()),
            _dtype=dtype,
            _forward_pre_hooks=OrderedDict(),
            _forward_post_hooks=OrderedDict(),
            _state_dict_hooks=OrderedDict(),
            _hooks_with_kwargs=set(),
            _hooks_always_called=set(),
        )
        if dialect.current.builds_on_first_call and hasattr(type(self), "_build_once"):
            Layer.register_forward_pre_hook(self, _build_on_first_call, with_kwargs=True)

    @functools.cached_property
    def _helper(self) -> Any:
        """What layers written for 1.x add ops with. It is imported late, since few ask for it."""
        from paddle.base.layer_helper import LayerObjectHelper

        return LayerObjectHelper(self._full_name)

    def _get_name(self) -> str:
        return type(self).__name__

    def full_name(self) -> str:
        """The unique name that starts those of its parameters, such as `linear_0`."""
        return self._full_name

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """The computation. Call the layer itself rather than this, so that hooks run."""
        raise NotImplementedError(f"{type(self).__name__} does not define `forward`.")

    def backward(self, *inputs: Any) -> Any:
        """Layers have no backward method of their own."""
        raise InvalidArgument("A layer has no backward pass of its own.", hint="Call backward() on the loss.")

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._forward_pre_hooks or self._forward_post_hooks:
            return self._call_with_hooks(self.forward, inputs, kwargs)
        return self.forward(*inputs, **kwargs)

    def _call_with_hooks(self, forward: Hook, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        outputs, pending = None, dict(self._forward_post_hooks)

        def after(key: int) -> Any:
            extra = (kwargs,) if key in self._hooks_with_kwargs else ()
            return pending.pop(key)(self, inputs, *extra, outputs)

        try:
            for key, hook in list(self._forward_pre_hooks.items()):
                if key in self._hooks_with_kwargs:
                    inputs, kwargs = hook(self, inputs, kwargs) or (inputs, kwargs)
                elif (changed := hook(self, inputs)) is not None:
                    inputs = changed if isinstance(changed, tuple) else (changed,)
            outputs = forward(*inputs, **kwargs)
            for key in list(pending):
                outputs = outputs if (changed := after(key)) is None else changed
        finally:
            for key in [key for key in pending if key in self._hooks_always_called]:
                after(key)
        return outputs

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs)` before `forward`. What it returns, unless None, replaces the inputs."""
        helper = add_hook(self._forward_pre_hooks, hook, prepend)
        self._hooks_with_kwargs.update([helper._hook_id] * with_kwargs)
        return helper

    def register_forward_post_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> HookRemoveHelper:
        """Call `hook(layer, inputs, outputs)` after `forward`. What it returns, unless None, replaces the outputs."""
        helper = add_hook(self._forward_post_hooks, hook, prepend)
        self._hooks_with_kwargs.update([helper._hook_id] * with_kwargs)
        self._hooks_always_called.update([helper._hook_id] * always_call)
        return helper

    register_forward_hook = register_forward_post_hook

    def register_state_dict_hook(self, hook: Hook) -> HookRemoveHelper:
        """Pass the result of `state_dict` through `hook`."""
        return add_hook(self._state_dict_hooks, hook)

    def train(self, mode: bool = True) -> Self:
        """Make this layer and all below it behave as in training, or, with False, as in evaluation."""
        if not isinstance(mode, bool):
            raise InvalidArgument(f"`mode` must be True or False, but got {mode!r}.")
        return self._enter_mode(mode)

    def eval(self) -> Self:
        """Make this layer and all below it behave as in evaluation: no dropout, and running statistics.

        As 1.8, no gradients are recorded from then on, until `train()` is called on any layer.
        """
        return self._enter_mode(False)

    def _enter_mode(self, training: bool) -> Self:
        # X2Paddle replaces `Layer.train` with a function that calls `eval`, so neither may call the other.
        last_mode.training = training
        for layer in LayerTree.modules(self):
            layer.training = training
        return self

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: Any = None,
        dtype: dtypes.DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: Any = None,
    ) -> Any:
        """Make a parameter named after this layer, or None if `attr` is False. Assign it to register it."""
        with places.on(places.as_place(device)):
            return new_parameter(
                self._full_name, attr or (attr is not False), shape, dtype, is_bias, default_initializer
            )

    def create_tensor(
        self, name: str | None = None, persistable: bool | None = None, dtype: dtypes.DTypeLike | None = None
    ) -> Tensor:
        """An empty tensor or variable named after this layer, for `paddle.assign` to fill."""
        name = f"{self._full_name}.{name}" if name else unique_name.generate(f"{self._full_name}._generated_var")
        return creation.create_tensor(dtypes.or_default(dtype), name, bool(persistable))

    create_variable = create_tensor

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Zero the gradients of all trainable parameters, or drop them."""
        for parameter in self.parameters():
            if parameter.trainable:
                parameter.clear_gradient(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients of all trainable parameters, or zero them."""
        self.clear_gradients(not set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Make all parameters trainable, or freeze them."""
        for parameter in self.parameters():
            parameter.stop_gradient = not requires_grad
        return self

    def _collect_state(self, found: Any, deep: bool, prefix: str, hooks: bool, all_buffers: bool) -> Any:
        unsaved = () if all_buffers else self._non_persistable_buffer_names_set
        members = [*self._parameters.items(), *(item for item in self._buffers.items() if item[0] not in unsaved)]
        found.update((prefix + name, tensor) for name, tensor in members if tensor is not None)
        for name, layer in self._sub_layers.items() if deep else ():
            if layer is not None:
                found.update(layer._collect_state(OrderedDict(), deep, f"{prefix}{name}.", hooks, all_buffers))
        for hook in self._state_dict_hooks.values() if hooks else ():
            found = found if (changed := hook(found)) is None else changed
        return found

    def state_dict(
        self,
        destination: dict[str, Any] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
        *,
        prefix: str = "",
    ) -> dict[str, Any]:
        """The parameters and persistable buffers by dotted name. They are the layer's own, not copies."""
        found = OrderedDict() if destination is None else destination
        found = self._collect_state(found, include_sublayers, structured_name_prefix or prefix, use_hook, False)
        if not keep_vars:
            found.update({key: beside.untracked(tensor) for key, tensor in found.items()})
        return found

    def _obtain_parameters_buffers(self) -> dict[str, Any]:
        """As `state_dict`, without its hooks."""
        return self._collect_state(OrderedDict(), True, "", False, False)

    def to_static_state_dict(
        self,
        destination: dict[str, Any] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Any]:
        """As `state_dict`, with the buffers that are not persistable too."""
        found = OrderedDict() if destination is None else destination
        found = self._collect_state(found, include_sublayers, structured_name_prefix, use_hook, True)
        if not keep_vars:
            found.update({key: beside.untracked(tensor) for key, tensor in found.items()})
        return found

    @formerly("self state_dict include_sublayers use_structured_name", where="orders_of_1_8")
    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True, *, include_sublayers: bool = True
    ) -> IncompatibleKeys:
        """Copy values into the parameters and buffers, which in static mode are in the global scope.

        A key that is missing or has another shape is skipped with a warning. Returns the missing and the unused keys.
        """
        if not isinstance(state_dict, Mapping):
            raise WrongType(f"`state_dict` must be a dict of tensors, but got {type(state_dict).__name__}.")
        own = self._collect_state(OrderedDict(), include_sublayers, "", False, False)
        if not use_structured_name:
            own = {tensor.name: tensor for tensor in own.values()}
        layers = list(LayerTree.named_modules(self)) if include_sublayers else [("", self)]
        is_old = dialect.current.builds_on_first_call or any(
            "/" in vars(each).get("_full_name", "") for _, each in layers
        )
        if is_old and use_structured_name and generated_keys.are_in(state_dict, own):
            state_dict = generated_keys.by_path(layers, own, state_dict)
        state_dict, unbuilt = state.hold(layers, state_dict)
        pairs, missing, unexpected = state.matched(own, state_dict)
        missing.update(unbuilt)
        if dialect.current.builds_on_first_call:
            state.keep_for_building(layers, state_dict, unexpected)
        for key, reason in missing.items():
            warnings.warn(f"Skip loading for {key}. {reason}", stacklevel=3)
        for target, value in pairs:
            state.store(target, value)
        return IncompatibleKeys(list(missing), unexpected)

    set_dict = load_dict = set_state_dict

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """As `set_state_dict`, but if `strict`, keys that do not match are an error and nothing is loaded.

        With `assign`, each tensor takes the type and place of its value.
        """
        pairs, missing, unexpected = state.matched(self.state_dict(use_hook=False), state_dict)
        if strict and (missing or unexpected):
            extra = [f"{key} is not in the layer." for key in unexpected if key not in missing]
            raise PreconditionNotMet(f"Cannot load into {type(self).__name__}: {' '.join([*missing.values(), *extra])}")
        for target, value in pairs if assign else ():
            moving.move(target, value.dtype, value.place)
        return self.set_state_dict(state_dict)

    def _convert_tensors(self, dtype: Any = None, device: Any = None, excluded: Any = ()) -> Self:
        chosen = None if dtype is None else dtypes.as_dtype(dtype)
        place = None if device is None else places.as_place(device)
        for layer in self.modules():
            if layer._keeps_float32 if excluded is None else isinstance(layer, excluded):
                continue
            for tensor in [*layer._parameters.values(), *layer._buffers.values()]:
                if isinstance(tensor, Variable):
                    raise Unimplemented(f"{tensor.name!r} is a program's variable, whose type and place are fixed.")
                if tensor is not None:
                    moving.move(tensor, chosen if tensor.dtype.is_inexact else None, place)
            if chosen is not None:
                layer._dtype = chosen
        return self

    def to(
        self,
        device: Any = None,
        dtype: dtypes.DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Move parameters and buffers to a device, and cast the floating ones. It always waits for the copy."""
        if isinstance(device, Tensor):
            device, dtype = device.place, device.dtype
        elif isinstance(device, dtypes.DType) or device in [each.label for each in dtypes.ALL]:
            device, dtype = None, device
        return self._convert_tensors(dtype, device)

    def astype(self, dtype: dtypes.DTypeLike | None = None) -> Self:
        """Cast the floating parameters and buffers."""
        if dtype is None:
            raise InvalidArgument("`dtype` must be an element type such as 'float32', but it is None.")
        return self._convert_tensors(dtype)

    def _cast_except(self, dtype: str, excluded: Any) -> Self:
        return self._convert_tensors(dtype, excluded=tuple(excluded) if isinstance(excluded, list) else excluded)

    def float16(self, excluded_layers: Any = None) -> Self:
        """Cast to float16, except layers of the excluded classes: by default, batch norm."""
        return self._cast_except("float16", excluded_layers)

    def bfloat16(self, excluded_layers: Any = None) -> Self:
        """Cast to bfloat16, except layers of the excluded classes: by default, batch norm."""
        return self._cast_except("bfloat16", excluded_layers)

    def float(self, excluded_layers: Any = None) -> Self:
        """Cast to float32, except layers of the excluded classes."""
        return self._cast_except("float32", excluded_layers or ())

    def half(self) -> Self:
        """Cast to float16."""
        return self._convert_tensors("float16")

    def double(self) -> Self:
        """Cast to float64."""
        return self._convert_tensors("float64")

    def type(self, dst_type: dtypes.DTypeLike) -> Self:
        """Cast the floating parameters and buffers."""
        return self._convert_tensors(dst_type)

    def cpu(self) -> Self:
        """Move to the CPU."""
        return self._convert_tensors(device="cpu")

    def cuda(self, device: Any = None) -> Self:
        """Move to a GPU, given by number or place."""
        return self._convert_tensors(device=f"gpu:{device or 0}" if isinstance(device, int | None) else device)

    def extra_repr(self) -> str:
        """The settings that printing shows."""
        return ""

    def __repr__(self) -> str:
        extra = self.extra_repr()
        children = [f"({name}): {layer!r}" for name, layer in self._sub_layers.items()]
        head, lines = ("", [extra, *children]) if "\n" in extra else (extra, children)
        body = "".join("\n  " + line.replace("\n", "\n  ") for line in lines)
        return f"{self.__class__.__name__}({head}{body}{body and chr(10)})"
