"""The layer classes as 1.4 to 1.6 called them: with a name scope first, and without the sizes of the input."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from paddle.nn.layer import state
from paddle.nn.layer.layers import Layer
from paddlewheel.core.errors import WrongType
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program

Kind = TypeVar("Kind", bound=type[Layer])
Settings = dict[str, Any]

_guards: weakref.WeakSet[Program] = weakref.WeakSet()  # Each eager guard has a default program of its own.


def is_in_use() -> bool:
    """Whether the script has made such a layer inside the current guard, and so is for 1.6 or before."""
    return mode.main_program() in _guards


def await_input(layer: Layer) -> None:
    """Have `layer._build_from` make the parameters at the first call. State that is set until then waits for them."""
    _guards.add(mode.main_program())
    state.hold_for(layer)
    Layer.register_forward_pre_hook(layer, _build_at_first_call, with_kwargs=True)


def _build_at_first_call(layer: Layer, inputs: tuple[Any, ...], keywords: Settings) -> None:
    if state.is_waiting(layer):
        layer._build_from(*inspect.signature(layer.forward).bind(*inputs, **keywords).args)
        if held := state.release(layer):
            layer.set_state_dict(held, include_sublayers=False)


def scoped(order: str, sizes: Callable[..., Settings] | None = None) -> Callable[[Kind], Kind]:
    """Also take `name_scope` and then the arguments in `order`.

    `sizes` gets those arguments as a dict and the first inputs, and gives the arguments that 1.7 added. Those that
    1.7 dropped without a successor are hints.
    """
    names = ["name_scope", *order.split()]

    def decorate(kind: Any) -> Any:
        initialize = kind.__init__
        known = inspect.signature(initialize).parameters
        starts_with_text = "mode" in known

        @functools.wraps(initialize)
        def either(self: Layer, *args: Any, **keywords: Any) -> None:
            is_scoped = bool(args) and isinstance(args[0], str)
            if is_scoped and starts_with_text:
                is_scoped = "mode" in keywords or (len(args) > 1 and isinstance(args[1], str))
            if not is_scoped and "name_scope" not in keywords:
                return initialize(self, *args, **keywords)
            settings = dict(zip(names, args, strict=False))
            if len(args) > len(names) or not set(keywords) <= set(names) - set(settings):
                given = f"{len(args)} arguments and {sorted(keywords)}"
                raise WrongType(f"With a name scope, {kind.__name__} takes {', '.join(names)}. It got {given}.")
            settings.update(keywords)
            _guards.add(mode.main_program())
            vars(self)["_scope"] = f"{settings.pop('name_scope')}/{type(self).__name__}"
            if sizes is None:
                return initialize(self, **{name: value for name, value in settings.items() if name in known})
            Layer.__init__(self, self._scope)
            self._settings = settings
            return await_input(self)

        def build_from(self: Layer, *inputs: Any) -> None:
            settings = self._settings | (sizes(self._settings, *inputs) if sizes else {})
            if "dtype" not in names:
                settings["dtype"] = inputs[0].dtype
            initialize(self, **{name: value for name, value in settings.items() if name in known})

        kind.__init__, kind._build_from = either, build_from
        return kind

    return decorate


def channels(settings: Settings, input: Any, *others: Any) -> Settings:
    return {"num_channels": input.shape[1]}
