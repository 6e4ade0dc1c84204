"""Layers that only hold other layers or parameters."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from paddle._core.public import public
from paddle.nn.layer.layers import Layer
from paddlewheel.core.errors import InvalidArgument, OutOfRange, WrongType, of_type
from paddlewheel.values.tensor import Parameter

__all__ = ["LayerDict", "LayerList", "ParameterDict", "ParameterList", "Sequential"]


def _key_at(members: Mapping[str, Any], index: Any) -> str:
    position = operator.index(index)
    if not -len(members) <= position < len(members):
        raise OutOfRange(f"The index {position} is out of range for {len(members)} items.")
    return list(members)[position]


class NoPairs(WrongType, AssertionError):
    """What was given for a dict cannot be one. Paddle checks that with `assert`."""


def _pairs(items: Any) -> list[Any]:
    if not isinstance(items, Iterable):
        raise NoPairs(f"Expected a dict, or pairs of a name and a value, but got {type(items).__name__}.")
    pairs = list(items.items() if hasattr(items, "items") else items)
    if any(len(pair) != 2 for pair in pairs):
        raise InvalidArgument("Expected a dict, or pairs of a name and a value.")
    return pairs


class _Ordered(Layer):
    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sub_layers.values())

    def _key(self, index: Any) -> str:
        return index if isinstance(index, str) else _key_at(self._sub_layers, index)

    def __setitem__(self, idx: int | str, layer: Layer) -> None:
        self.add_sublayer(self._key(idx), layer)

    def _renumber(self, layers: Iterable[Layer]) -> None:
        self._sub_layers.clear()
        self.extend(layers)

    @public(aliases={"module": "sublayer"})
    def append(self, sublayer: Layer) -> Self:
        """Add a layer at the end."""
        number = len(self._sub_layers)
        while str(number) in self._sub_layers:
            number += 1
        self.add_sublayer(str(number), sublayer)
        return self

    @public(aliases={"modules": "sublayers"})
    def extend(self, sublayers: Iterable[Layer]) -> Self:
        """Add layers at the end."""
        for layer in list(sublayers):
            self.append(layer)
        return self

    @public(aliases={"module": "sublayer"})
    def insert(self, index: int, sublayer: Layer) -> Self:
        """Put a layer before position `index`. All are then named by their positions."""
        layers = list(self)
        if not -len(layers) <= index <= len(layers):
            raise OutOfRange(f"Cannot insert at {index} among {len(layers)} layers.")
        of_type(sublayer, Layer | None, "a Layer", "sublayer")
        layers.insert(index, sublayer)
        self._renumber(layers)
        return self

    def __iadd__(self, sublayers: Iterable[Layer]) -> Self:
        return self.extend(sublayers)


class Sequential(_Ordered):
    """Layers that are called in turn. Give layers, `(name, layer)` pairs, or one ordered dict."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = tuple(layers[0].items())
        for position, item in enumerate(layers):
            self.add_sublayer(*(item if isinstance(item, list | tuple) else (str(position), item)))

    def __getitem__(self, name: int | str | slice) -> Any:
        if isinstance(name, slice):
            return type(self)(*list(self)[name])
        return self._sub_layers[self._key(name)]

    def __delitem__(self, name: int | str) -> None:
        del self._sub_layers[str(name) if str(name) in self._sub_layers else self._key(name)]

    def forward(self, input: Any) -> Any:
        for layer in self._sub_layers.values():
            input = layer(input)
        return input


class LayerList(_Ordered):
    """A list whose layers are registered."""

    @public(aliases={"modules": "sublayers"})
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    def __getitem__(self, idx: int | slice) -> Any:
        if isinstance(idx, slice):
            return type(self)(list(self)[idx])
        return self._sub_layers[self._key(idx)]

    def __delitem__(self, idx: int | slice) -> None:
        layers = list(self)
        del layers[idx]
        self._renumber(layers)

    def __add__(self, other: Iterable[Layer]) -> LayerList:
        return LayerList([*self, *other])

    def pop(self, key: int | slice) -> Any:
        """Remove a layer, or a slice of them, and return it."""
        removed = self[key]
        del self[key]
        return removed


class LayerDict(Layer):
    """A dict whose layers are registered."""

    @public(aliases={"modules": "sublayers"})
    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)

    def __getitem__(self, key: str) -> Any:
        return self._sub_layers[key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def __delitem__(self, key: str) -> None:
        del self._sub_layers[key]

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sub_layers)

    def __contains__(self, key: str) -> bool:
        return key in self._sub_layers

    def clear(self) -> None:
        """Remove all layers."""
        self._sub_layers.clear()

    def pop(self, key: str) -> Layer:
        """Remove a layer and return it."""
        return self._sub_layers.pop(key)

    def keys(self) -> Iterable[str]:
        return self._sub_layers.keys()

    def values(self) -> Iterable[Layer]:
        return self._sub_layers.values()

    def items(self) -> Iterable[tuple[str, Layer]]:
        return self._sub_layers.items()

    @public(aliases={"modules": "sublayers"})
    def update(self, sublayers: Any) -> None:
        """Add or replace layers, from a dict or from pairs."""
        for key, layer in _pairs(sublayers):
            self.add_sublayer(key, layer)


class ParameterList(Layer):
    """A list whose parameters are registered."""

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        for parameter in () if parameters is None else parameters:
            self.append(parameter)

    def __getitem__(self, idx: int | slice) -> Any:
        return list(self)[idx] if isinstance(idx, slice) else self._parameters[_key_at(self._parameters, idx)]

    def __setitem__(self, idx: int, param: Parameter) -> None:
        self.add_parameter(str(idx) if idx == len(self) else _key_at(self._parameters, idx), param)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._parameters.values())

    def append(self, parameter: Parameter) -> Self:
        """Add a parameter at the end."""
        self.add_parameter(str(len(self)), parameter)
        return self


class ParameterDict(Layer):
    """A dict whose parameters are registered."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)

    def __getitem__(self, key: str) -> Parameter:
        return self._parameters[key]

    def __setitem__(self, key: str, param: Parameter) -> None:
        self.add_parameter(key, param)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def keys(self) -> Iterable[str]:
        return self._parameters.keys()

    def values(self) -> Iterable[Parameter]:
        return self._parameters.values()

    def items(self) -> Iterable[tuple[str, Parameter]]:
        return self._parameters.items()

    def update(self, parameters: Any) -> None:
        """Add or replace parameters, from a dict or from pairs."""
        for key, parameter in _pairs(parameters):
            self.add_parameter(key, parameter)
