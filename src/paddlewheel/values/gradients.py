"""The gradients of eager tensors."""

from __future__ import annotations

import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.backend import recording
from paddlewheel.core.errors import EnforceNotMet, InvalidArgument, PreconditionNotMet, Unimplemented
from paddlewheel.values import accumulation
from paddlewheel.values.channels_last import shown
from paddlewheel.values.shadows import Shadowed, recorded
from paddlewheel.values.tensor import Tensor, wrap

_NO_ROWS = torch.empty(0, dtype=torch.int64, device="cpu")


def _holder(tensor: Tensor) -> torch.Tensor:
    """The PyTorch tensor that keeps the gradient, which outlasts a change of `stop_gradient`."""
    return recorded(tensor._torch) if tensor._attached is None else tensor._attached


def _like(grad: torch.Tensor, tensor: Tensor) -> Tensor:
    return wrap(grad.round().to(tensor._torch.dtype) if type(tensor._torch) is Shadowed else grad)


def _grad_dtype(holder: torch.Tensor) -> torch.dtype:
    return holder.grad_dtype if holder.is_leaf else holder.dtype


def keep_wide(tensor: Tensor) -> None:
    """From now on, add up this leaf's gradient in float32."""
    holder = _holder(tensor)
    grad, holder.grad = holder.grad, None
    holder.grad_dtype = torch.float32
    holder.grad = None if grad is None else grad.float()


def get(tensor: Tensor, as_rows: bool = False) -> Tensor | None:
    """The gradient so far, or None if there has been none. It shares memory with the stored one.

    That of a sparse embedding is stored as rows, until someone asks for it without `as_rows`.
    """
    holder = tensor._torch
    if type(holder) is Shadowed:
        found = get(wrap(holder.shadow))
        return None if found is None else _like(found._torch, tensor)
    if tensor._attached is not None:
        holder = tensor._attached
    grad = holder.grad if holder.is_leaf or holder.retains_grad else None
    if grad is None:
        if not tensor._grad_is_zero:
            return None
        grad = holder.grad = torch.zeros_like(holder, dtype=_grad_dtype(holder))
        vars(grad)["looked_up"] = _NO_ROWS
    elif grad.is_sparse and not as_rows:
        rows, grad = grad._indices()[0], grad.to_dense()
        holder.grad, vars(grad)["looked_up"] = grad, rows
    return wrap(grad)


def rows_of(tensor: Tensor) -> torch.Tensor | None:
    """The rows that a leaf's gradient has if it is sparse, or had until it was read. Cleared, it has none."""
    grad = _holder(tensor).grad
    return grad._indices()[0] if grad is not None and grad.is_sparse else getattr(grad, "looked_up", None)


def set_rows(tensor: Tensor, rows: torch.Tensor | None) -> None:
    """Say which rows of a dense gradient were looked up, or with None that it is no sparse one."""
    if (grad := _holder(tensor).grad) is not None:
        vars(grad)["looked_up"] = rows


def store_densely(table: torch.Tensor) -> None:
    """From now on, make this leaf's sparse gradient dense as it arrives, as ranks need it, and remember its rows."""
    if "stores_densely" in vars(table):
        return
    vars(table)["stores_densely"] = True
    arrived: list[torch.Tensor | None] = [None]

    def arriving(grad: torch.Tensor | None) -> None:
        arrived[0] = _NO_ROWS if grad is None else grad._indices()[0] if grad.is_sparse else None

    def added(leaf: torch.Tensor) -> None:
        if leaf.grad is None:
            return
        before = _NO_ROWS if leaf.grad.is_sparse else getattr(leaf.grad, "looked_up", None)
        leaf.grad, rows = leaf.grad.to_dense(), arrived[0]
        both = None if before is None or rows is None else torch.cat([before.to(leaf.device), rows.to(leaf.device)])
        vars(leaf.grad)["looked_up"] = both

    table.register_hook(arriving)
    table.register_post_accumulate_grad_hook(added)


def hand_out(tensor: Tensor) -> Tensor | None:
    """`get` for a script. As in Paddle, what it gives turns to zeros when the gradient is cleared."""
    grad = get(tensor)
    if grad is not None and not grad._torch.requires_grad:
        tensor._grad_was_read, grad._torch = True, grad._torch.detach()
    return grad


def put(tensor: Tensor, grad: Tensor | None) -> None:
    """Make a copy of `grad` the gradient."""
    if grad is None:
        return clear(tensor, False)
    holder = _holder(tensor)
    if grad._torch.shape != holder.shape:
        raise InvalidArgument(f"The gradient of {tensor.name!r} must have the shape {tensor.shape}, not {grad.shape}.")
    if not holder.is_leaf:
        holder.retain_grad()
    holder.grad = grad._torch.detach().to(holder.device, _grad_dtype(holder), copy=True)


def clear(tensor: Tensor, set_to_zero: bool = True) -> None:
    """The zeros are made only if they are read, so that the next backward pass has nothing to add to."""
    holder = _holder(tensor)
    if (holder.is_leaf or holder.retains_grad) and holder.grad is not None:
        if tensor._grad_was_read:
            tensor._grad_was_read = False
            if set_to_zero and not holder.grad.is_sparse and recording.has_aliases(holder.grad):
                holder.grad.data.zero_()
        holder.grad = None
        tensor._grad_is_zero = set_to_zero
    elif not set_to_zero:
        tensor._grad_is_zero = False


def retain(tensor: Tensor) -> None:
    if tensor._torch.requires_grad:
        recorded(tensor._torch).retain_grad()


def is_leaf(tensor: Tensor) -> bool:
    return bool(recorded(tensor._torch).is_leaf)


_asked_leaves: list[int] = []  # By id. In Paddle, the hooks of a leaf are for `backward` and not for `grad`.


def add_hook(tensor: Tensor, hook: Callable[[Tensor], Tensor | None]) -> Callable[[], None]:
    """Pass the tensor's gradient through `hook`. Returns the function that removes it."""

    data, dtype = recorded(tensor._torch), tensor._torch.dtype
    key = id(data)

    def call(grad: torch.Tensor | None) -> torch.Tensor | None:
        changed = None if grad is None or key in _asked_leaves else hook(wrap(shown(grad.to_dense().to(dtype))))
        if grad is None or changed is None:
            return None
        return changed._torch.to(grad).to_sparse(1) if grad.is_sparse else changed._torch.to(grad)

    if data.retains_grad and not hasattr(data, "retains_unhooked"):
        _retain_unhooked(data)
    return data.register_hook(call).remove


def _retain_unhooked(data: Any) -> None:
    """In Paddle, a hook that is added after `retain_grads` does not change what is retained. In PyTorch it does."""
    data.retains_unhooked = True
    reference, version, arrived = weakref.ref(data), recording.version(data), list[torch.Tensor]()

    def before_hooks(grad: torch.Tensor | None) -> None:
        alive = reference()
        if grad is not None and alive is not None and recording.version(alive) == version:
            arrived[:] = [shown(grad.clone()) if alive.grad is None else alive.grad + grad]

    def after_retaining(_: Any) -> None:
        if arrived and (alive := reference()) is not None:
            alive.grad = arrived.pop()

    data.register_hook(before_hooks)
    data.grad_fn.register_prehook(after_retaining)


def _seeded(outputs: Sequence[Tensor], seeds: Sequence[Tensor | None]) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    ends, starts = [], []
    for output, seed in zip(outputs, seeds, strict=True):
        end = recorded(output._torch)
        if not end.requires_grad:
            continue
        if seed is None:
            start = torch.ones_like(end)
        elif seed._torch.shape == end.shape or seed._torch.numel() == end.numel() == 1:
            start = seed._torch.to(end).reshape(end.shape)
        else:
            raise InvalidArgument(f"The gradient given for an output of shape {output.shape} has shape {seed.shape}.")
        ends.append(end)
        starts.append(start)
    return ends, starts


def changed_error(now: object, then: object) -> Exception:
    return PreconditionNotMet(
        "A tensor that the backward pass needs was changed in place after it was used: "
        f"received tensor_version:{now} != wrapper_version_snapshot:{then}.",
        hint="Use the operation without the trailing underscore, or change a clone().",
    )


def freed_error() -> Exception:
    return PreconditionNotMet(
        "This part of the graph was freed by an earlier backward pass.",
        hint="Pass retain_graph=True to every backward() or paddle.grad() but the last.",
    )


def _explained(error: RuntimeError) -> Exception:
    if isinstance(error, EnforceNotMet):
        return error
    if found := re.search(r"\[(.*?)\].* is at version (\d+); expected version (\d+)", str(error)):
        return changed_error(found[2], found[3])
    return freed_error() if "backward through the graph a second time" in str(error) else error


def refuse_dump(path: object) -> None:
    if path is not None:
        raise Unimplemented("The backward graph cannot be written to a file.", hint="Follow the result's grad_fn.")


def backward(outputs: Sequence[Tensor], seeds: Sequence[Tensor | None], retain: bool, create: bool = False) -> None:
    ends, starts = _seeded(outputs, seeds)
    if ends:
        try:
            recording.accumulate(ends, starts, retain, create)
        except RuntimeError as error:
            raise _explained(error).with_traceback(error.__traceback__) from None
        finally:
            accumulation.separate(seed._torch for seed in seeds if seed is not None)


def grad(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    retain: bool,
    create: bool,
    blocked: Sequence[Tensor] = (),
) -> list[Tensor | None]:
    """The gradient for each input, or None where there is no path. None flows through the tensors in `blocked`."""
    ends, starts = _seeded(outputs, seeds)
    wanted = [recorded(each._torch) for each in inputs if each._torch.requires_grad]
    if not ends or not wanted:
        return [None] * len(inputs)
    hooks = [recorded(each._torch).register_hook(torch.zeros_like) for each in blocked if each._torch.requires_grad]
    leaves = [id(each) for each in wanted if each.is_leaf]
    _asked_leaves.extend(leaves)
    try:
        found = iter(recording.collect(ends, wanted, starts, retain, create))
    except RuntimeError as error:
        raise _explained(error).with_traceback(error.__traceback__) from None
    finally:
        for hook in hooks:
            hook.remove()
        for key in leaves:
            _asked_leaves.remove(key)
    grads = [next(found) if each._torch.requires_grad else None for each in inputs]
    taken = accumulation.storages(seed._torch for seed in seeds if seed is not None)
    return [
        None if each is None else _like(_as_result(each, create, taken), x)
        for each, x in zip(grads, inputs, strict=True)
    ]


def _as_result(grad: torch.Tensor, create: bool, taken: set[torch.UntypedStorage]) -> torch.Tensor:
    """A sum's gradient arrives as a broadcast view, or as the very tensor that the other operand got.

    With `create`, Paddle's is differentiable even if constant.
    """
    grad = grad.contiguous()
    if grad.untyped_storage() in taken:
        grad = grad.clone()
    taken.add(grad.untyped_storage())
    return grad.detach().requires_grad_() if create and not grad.requires_grad else grad


def grad_fn(tensor: Tensor) -> Node | None:
    return Node.of(recorded(tensor._torch).grad_fn)


class Node:
    """One step of the backward pass."""

    def __init__(self, function: Any) -> None:
        self._function = function

    @staticmethod
    def of(function: Any) -> Node | None:
        return None if function is None else Node(function)

    def name(self) -> str:
        return str(self._function.name())

    @property
    def next_functions(self) -> list[Node | None]:
        return [Node.of(function) for function, _ in self._function.next_functions]


def after_accumulation(tensor: Tensor, hook: Callable[[], object]) -> None:
    """Call `hook` each time a backward pass has updated this leaf's gradient."""

    def call(_: torch.Tensor) -> None:
        hook()

    _holder(tensor).register_post_accumulate_grad_hook(call)
