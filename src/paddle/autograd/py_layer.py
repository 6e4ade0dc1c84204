"""Operations whose gradient is written in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle.autograd.grad_mode import no_grad
from paddlewheel.capture import python_gradients
from paddlewheel.core import nests, overriding
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values import functions
from paddlewheel.values.tensor import Tensor

__all__ = ["Function", "PyLayer", "PyLayerContext", "once_differentiable", "saved_tensors_hooks"]


class PyLayerContext:
    """What `forward` leaves for `backward`. Any attribute can be set on it."""

    container: Any = ()
    non_differentiable: Sequence[Tensor] = ()
    materialize_grads = True

    def save_for_backward(self, *tensors: Any) -> None:
        self.container = tensors

    def saved_tensor(self) -> Any:
        """What `save_for_backward` was given."""
        return self.container

    saved_tensors = property(saved_tensor)

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """These outputs get `stop_gradient`."""
        self.non_differentiable = args

    def mark_not_inplace(self, *args: Tensor) -> None:
        """A hint. An input that `forward` returns always comes out as a new tensor over the same memory."""

    def set_materialize_grads(self, value: bool) -> None:
        """Whether an unused output's gradient comes to `backward` as zeros, or as None."""
        self.materialize_grads = value

    def set_grad_in_dtype_consistent(self, flag: bool) -> None:
        """A hint that spares Paddle a cast. Here each gradient always comes to `backward` in its output's type."""


def _tensors(value: Any) -> list[Tensor]:
    """The tensors of one argument or result, which is one of them or a list."""
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if isinstance(item, Tensor)]


def _without_tensors(nest: Any) -> Any:
    return nests.map_leaves(lambda leaf: Tensor if isinstance(leaf, Tensor) else leaf, nest)


def _with_tensors(nest: Any, tensors: Sequence[Tensor]) -> Any:
    supply = iter(tensors)
    return nests.map_leaves(lambda leaf: next(supply) if leaf is Tensor else leaf, nest)


class _Call:
    """One use of a layer. After `run` it holds no tensor but those that the user put on the context."""

    saved: Sequence[Tensor] = ()
    constants: Sequence[Tensor] = ()
    fills_gradients = True

    def __init__(self, layer: type[PyLayer], args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.layer, self.context, self.arguments = layer, PyLayerContext(), (args, keywords)
        self.groups = [len(group) for value in (*args, *keywords.values()) if (group := _tensors(value))]

    def run(self) -> list[Tensor]:
        (args, keywords), self.arguments = self.arguments, ((), {})
        result = self.layer.forward(self.context, *args, **keywords)
        outputs = [leaf for leaf in nests.flatten(result) if isinstance(leaf, Tensor)]
        if not outputs:
            raise InvalidArgument(f"{self.layer.__name__}.forward must return a tensor, but it returned {result!r}.")
        context = self.context
        self.result, self.kept = _without_tensors(result), _without_tensors(context.container)
        self.saved = [leaf for leaf in nests.flatten(context.container) if isinstance(leaf, Tensor)]
        self.constants, self.fills_gradients = context.non_differentiable, context.materialize_grads
        context.container = context.non_differentiable = ()
        return outputs

    def differentiate(self, saved: Sequence[Tensor], grads: Sequence[Tensor | None]) -> list[Tensor | None]:
        given = _with_tensors(self.result, grads)  # type: ignore[arg-type]
        slots = zip(
            *((self.result, given) if isinstance(given, list | tuple) else ([self.result], [given])), strict=True
        )
        with overriding.attribute(self.context, "container", _with_tensors(self.kept, saved)):
            found = self.layer.backward(
                self.context, *(grad for slot, grad in slots if any(leaf is Tensor for leaf in nests.flatten(slot)))
            )
        return self._one_for_each_input(found)

    def _one_for_each_input(self, found: Any) -> list[Tensor | None]:
        items = list(found) if isinstance(found, list | tuple) else [found]
        if len(items) == len(self.groups):
            pairs = zip(items, self.groups, strict=True)
            items = [grad for item, size in pairs for grad in ([None] * size if item is None else nests.flatten(item))]
        if len(items) != sum(self.groups) or not all(isinstance(item, Tensor | None) for item in items):
            raise InvalidArgument(
                f"{self.layer.__name__}.backward must return a tensor or None for each of the {sum(self.groups)} "
                f"tensors that forward got, but it returned {[type(item).__name__ for item in items]}."
            )
        return items


class _NoBackward(NotImplementedError, OSError):
    """Paddle reports this as an OSError."""


class PyLayer:
    """Define the static methods `forward(ctx, ...)` and `backward(ctx, *grads)`, and call `apply(...)`.

    `backward` gets a gradient for each tensor that `forward` returned, and returns one for each that it was given.
    """

    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("A PyLayer must define `forward`.")

    @staticmethod
    def backward(ctx: Any, *args: Any) -> Any:
        raise _NoBackward("A PyLayer must define `backward` to be differentiated.")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        inputs = [tensor for value in (*args, *kwargs.values()) for tensor in _tensors(value)]
        call = _Call(cls, args, kwargs)
        outputs = python_gradients.apply(call, inputs, cls.__name__)
        return _with_tensors(call.result, outputs)


Function = EagerPyLayer = PyLayer
EagerPyLayerContext = PyLayerContext


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a `backward` that is not itself to be differentiated."""
    return no_grad()(backward)


class saved_tensors_hooks:
    """Inside the block, each tensor that the backward pass will need is kept as `pack_hook(tensor)`.

    `unpack_hook` turns that into the tensor again when it is needed.
    """

    def __init__(self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]) -> None:
        self._hooks = functions.hooking_saved(pack_hook, unpack_hook)

    def __enter__(self) -> None:
        self._hooks.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._hooks.__exit__(*error)
