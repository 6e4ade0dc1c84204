"""The check, made on each call, that the state which a capture read is still as it was."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Collection, Iterable
from typing import Any

import torch

from paddlewheel.capture.dependencies import PER_CALL, Dependencies
from paddlewheel.capture.snapshot import MISSING, Contents, Field, Global, Name, Slot, same
from paddlewheel.core import dtypes, places
from paddlewheel.values.tensor import Tensor

_FORM = operator.attrgetter("_torch.dtype", "_torch.shape", "_torch.requires_grad")
_CONTENT = operator.attrgetter("cell_contents")
# What PyTorch is asked about a tensor without its numbers being looked at.
_DESCRIBING = frozenset([
    "__get__", "size", "dim", "numel", "stride", "storage_offset", "is_contiguous", "is_floating_point", "is_complex",
    "element_size", "untyped_storage", "data_ptr", "detach", "requires_grad_", "view_as",
])  # fmt: skip


def settings() -> tuple[Any, ...]:
    """What decides the result of ops besides their arguments."""
    return torch.is_grad_enabled(), dtypes.default(), places.device()


def form_of(x: Any) -> tuple[Any, ...] | None:
    """What a program depends on of an argument that is a plain tensor."""
    return (x._torch.shape, x._torch.dtype, x.stop_gradient) if type(x) is Tensor else None


def address(data: torch.Tensor) -> int:
    """What the tensors over one piece of memory have in common, or 0 for one that has no plain memory."""
    is_plain = type(data) is torch.Tensor and data.layout is torch.strided and not data.is_meta
    return int(data.untyped_storage().data_ptr()) if is_plain else 0


class ValueReads(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Notes the memory of each eager tensor whose numbers are taken at once, since they become fixed in the program.

    `on_write` is told of memory that is about to be changed.
    """

    def __init__(self, on_write: Callable[[int], None]) -> None:
        super().__init__()
        self.addresses: set[int] = set()
        self._on_write = on_write

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name not in _DESCRIBING:
            used = [address(each) for each in args if isinstance(each, torch.Tensor)]
            self.addresses.update(used)
            if used and used[0] and (name in ("__setitem__", "__set__") or (name[-1:] == "_" and name[:1] != "_")):
                self._on_write(used[0])
        return function(*args, **kwargs)


class Guard:
    """Call it to learn whether a program still stands for its function.

    Values are gathered by loops that run in C, and compared by identity first.
    """

    def __init__(
        self, found: Dependencies, state: Iterable[Tensor], read: Collection[int], wanted: tuple[Any, ...]
    ) -> None:
        self._settings = wanted
        self._containers: list[Any] = []
        self._lengths: list[int] = []
        self._views: list[Any] = []
        self._entries: list[tuple[Any, Any, Any]] = []
        self._others: list[tuple[Slot, Any]] = []
        items: list[Any] = []
        cells, fields = [], []
        for slot, value in found.before.items():
            if isinstance(slot, Contents):
                items += self._watch_contents(found, slot, value)
            elif isinstance(slot, Global) and type(slot.namespace) is dict and value is not MISSING:
                self._entries.append((slot.namespace, slot.label, value))
            elif isinstance(slot, Name) and value is not MISSING:
                cells.append((slot.cell, value))
            elif isinstance(slot, Field) and value is not MISSING:
                fields.append((slot.owner, slot.name, value))
            else:
                self._others.append((slot, value))
        self._mappings, self._keys, entries = _columns(self._entries, 3)
        self._cells, contents = _columns(cells, 2)
        self._owners, self._names, attributes = _columns(fields, 3)
        self._values = [*items, *entries, *contents, *attributes]
        self._watch_tensors(found.tensors(), list(state), read)

    def _watch_contents(self, found: Dependencies, slot: Contents, value: Any) -> list[Any]:
        container = slot.container
        scratch = value.get(PER_CALL, ()) if slot.keyed and slot.owner is not None else ()
        if not scratch:
            self._containers.append(container)
            self._lengths.append(len(value))
        if slot.owner is not None:
            read = (key for key in value if found.is_read(slot, key) and key not in scratch)
            self._entries += [(container, key, value[key]) for key in read]
            return []
        if value:
            self._views += [container, container.values()] if slot.keyed else [container]
        return [*value, *value.values()] if slot.keyed else list(value)

    def _watch_tensors(self, reached: list[Tensor], state: list[Tensor], read: Collection[int]) -> None:
        self._tensors = list({id(each): each for each in (*reached, *state)}.values())
        self._forms = list(map(_FORM, self._tensors))
        self._fixed = [(each, each._torch.detach().clone()) for each in reached if (address(each._torch) or -1) in read]
        # A `detach()` that was taken during capture stands for a tensor only while that keeps its memory.
        known = set(map(id, reached))
        borrowed = {address(each._torch) for each in state if id(each) not in known} - {0}
        self._lent = [(each, at) for each in reached if (at := address(each._torch)) in borrowed]

    def _current(self) -> Iterable[Any]:
        return itertools.chain(
            *self._views,
            map(operator.getitem, self._mappings, self._keys),
            map(_CONTENT, self._cells),
            map(getattr, self._owners, self._names),
        )

    def __call__(self) -> bool:
        if settings() != self._settings or list(map(len, self._containers)) != self._lengths:
            return False
        try:
            if not (all(map(operator.is_, self._current(), self._values)) or self._holds_equal_values()):
                return False
        except (KeyError, AttributeError, ValueError, RuntimeError):  # Something was deleted, or is being changed.
            return False
        if list(map(_FORM, self._tensors)) != self._forms:
            return False
        if not (self._others or self._fixed or self._lent):
            return True
        return (
            all(slot.holds(value) for slot, value in self._others)
            and all(torch.equal(each._torch, value) for each, value in self._fixed)
            and all(address(each._torch) == at for each, at in self._lent)
        )

    def _holds_equal_values(self) -> bool:
        """A number that was assigned again is another object, but needs no other program."""
        now = list(self._current())
        differs = map(operator.is_not, now, self._values)
        return all(itertools.starmap(same, itertools.compress(zip(now, self._values, strict=True), differs)))


def _columns(rows: list[Any], count: int) -> list[list[Any]]:
    return [[row[column] for row in rows] for column in range(count)]
