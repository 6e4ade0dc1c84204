"""The small kernels that the compiler puts between a program's own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch

from paddlewheel.backend import recording
from paddlewheel.schema import VIEW, Op
from paddlewheel.values import nested, shadows
from paddlewheel.values.nested import LoD, Ragged, Rows, TensorArray, map_tensors

with_lod = Op(nested.with_lod, aliasing=VIEW)
as_ragged = Op(nested.as_ragged, aliasing=VIEW)
split_lod = Op(nested.split_lod, aliasing=VIEW)


def _glue(**settings: Any) -> Callable[[Callable[..., Any]], Op]:
    return lambda kernel: Op(kernel, **settings)


@_glue()
def first_lod(candidates: list[LoD]) -> Any:
    return next(filter(None, candidates), ())


@_glue()
def joined_lod(lods: list[LoD]) -> Any:
    """The LoD of sequences laid end to end, if all have as many levels."""
    if len(set(map(len, lods))) > 1:
        return ()
    levels = zip(*lods, strict=True)
    return tuple(nested.offsets_of(n for offsets in level for n in nested.lengths_of(offsets)) for level in levels)


@_glue()
def show(values: list[Any], *, watcher: Callable[[list[Any]], None]) -> None:
    watcher(values)


@_glue()
def attribute(source: Any, *, convert: Callable[[Any], Any]) -> Any:
    return convert(source)


@_glue()
def shape_of(value: Any) -> Any:
    return nested.split_lod(value)[0].shape


@_glue()
def copy(value: Any) -> Any:
    return map_tensors(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), value)


@_glue(aliasing=VIEW)
def detach(value: Any) -> Any:
    return map_tensors(torch.Tensor.detach, value)


def _tracked(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.requires_grad:
        return tensor.view_as(tensor)
    return tensor.detach().requires_grad_() if tensor.is_floating_point() or tensor.is_complex() else tensor


@_glue(aliasing=VIEW)
def track(value: Any) -> Any:
    """Start a tape: autograd records what is computed from the result."""
    if isinstance(value, torch.Tensor) and not (value.is_floating_point() or value.is_complex()):
        return shadows.paired(shadows.plain(value), _tracked(shadows.recorded(value).double()))
    return map_tensors(_tracked, value)


def _tensors(value: Any) -> Iterator[torch.Tensor | None]:
    for item in value if isinstance(value, TensorArray) else (value,):
        yield item.data if isinstance(item, Ragged | Rows) else item


def _as_seed(seed: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    seed = seed.double() if type(output) is shadows.Shadowed else seed
    return seed if seed.shape == output.shape else seed.reshape(output.shape)


@_glue(aliasing=VIEW)
def replay(results: list[Any], leaves: list[Any], seeds: list[Any], *, wanted: tuple[bool, ...], again: bool) -> Any:
    """The gradients of the wanted leaves, from the tape that led to `results`. With `again` this is taped as well."""
    pairs = [
        (shadows.recorded(output), _as_seed(seed, output))
        for result, seeded in zip(results, seeds, strict=True)
        for output, seed in zip(_tensors(result), _tensors(seeded), strict=False)
        if seed is not None and output is not None and output.requires_grad
    ]
    chosen = [leaf if want else None for leaf, want in zip(leaves, wanted, strict=True)]
    inputs = [each for leaf in chosen for each in _tensors(leaf) if each is not None and each.requires_grad]
    found: dict[int, Any] = {}
    if pairs and inputs:
        outputs, grads = zip(*pairs, strict=True)
        found = dict(
            zip(
                map(id, inputs),
                recording.collect(outputs, [*map(shadows.recorded, inputs)], grads, True, again),
                strict=True,
            )
        )

    def gradient(leaf: Any) -> Any:
        if isinstance(leaf, TensorArray):
            return TensorArray(found.get(id(each)) for each in _tensors(leaf))
        (tensor,) = _tensors(leaf)
        grad = found.get(id(tensor))
        if grad is not None and type(tensor) is shadows.Shadowed:
            return grad.round().to(tensor.dtype)
        return torch.zeros_like(tensor) if grad is None and tensor is not None else grad

    return [gradient(leaf) for leaf in chosen]


@_glue(aliasing=VIEW)
def take_all(values: list[Any]) -> Any:
    """Empty the caller's list, so that each value is freed at its last use."""
    taken = values.copy()
    values.clear()
    return taken
