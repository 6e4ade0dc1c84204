"""The values of an ONNX graph that is being built. Their operators add nodes, so that a rule reads like its kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.schema import Spec

OPEN_GRAPH: ContextVar[Any] = ContextVar("open_graph")
"""The innermost graph under construction, which gets the nodes of operators and methods."""
FAR = 2**62
"""A bound of a slice that lies beyond any axis."""
Axes = int | Sequence[int] | None


def _operator(op_type: str, swapped: bool = False) -> Callable[..., Wire]:
    return lambda *operands: OPEN_GRAPH.get().node(op_type, *operands[:: -1 if swapped else 1])


class Wire:
    """The result of a node. Only its element type is known, and `==` compares identities.

    content: the array, if it is fixed.
    counts: how many of its rows belong to each image, where an op of the graph has given it a LoD.
    table: the shapes of the items, if it is a tensor array.
    """

    __iter__ = __array_ufunc__ = None

    def __init__(self, name: str, dtype: DType, content: Any = None) -> None:
        self.name, self.dtype, self.content = name, dtype, content
        self.counts: Wire | None = None
        self.table: Wire | None = None

    __add__, __radd__ = _operator("Add"), _operator("Add", swapped=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", swapped=True)  # Integers round towards zero.
    __mod__, __pow__, __matmul__, __neg__, __abs__ = map(_operator, ("Mod", "Pow", "MatMul", "Neg", "Abs"))
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("Less", "LessOrEqual", "Greater", "GreaterOrEqual"))
    __and__, __or__, __invert__, equals = map(_operator, ("And", "Or", "Not", "Equal"))
    at_least, at_most = map(_operator, ("Max", "Min"))

    def __getitem__(self, index: Any) -> Wire:
        """As in NumPy, with numbers, wires without axes, slices without a step, None and `...`."""
        g, items = OPEN_GRAPH.get(), index if isinstance(index, tuple) else (index,)

        def numbered(chosen: Sequence[Any]) -> list[tuple[int, Any]]:
            gap = next((at for at, each in enumerate(chosen) if each is ...), len(chosen))
            return [(at if at < gap else at - len(chosen), each) for at, each in enumerate(chosen) if at != gap]

        out, axes = self, numbered([each for each in items if each is not None])
        if cuts := {axis: each for axis, each in axes if isinstance(each, slice) and each != slice(None)}:
            starts = [each.start or 0 for each in cuts.values()]
            out = g.Slice(out, starts, [FAR if each.stop is None else each.stop for each in cuts.values()], list(cuts))
        for axis, each in sorted(axes, key=lambda pair: -abs(pair[0])):
            out = out if isinstance(each, slice) else out.take(each, axis)
        left = numbered([each for each in items if not isinstance(each, int | Wire)])
        added = [axis for axis, each in left if each is None]
        return g.Unsqueeze(out, added) if added else out

    def take(self, index: Any, axis: int = 0) -> Wire:
        return OPEN_GRAPH.get().Gather(self, index, axis=axis)

    def to(self, dtype: DType) -> Wire:
        return OPEN_GRAPH.get().cast(self, dtype)

    def size(self, axis: int) -> Wire:
        return OPEN_GRAPH.get().Shape(self).take(axis)

    def reshape(self, *sizes: Any) -> Wire:
        """As in Paddle, a size of 0 keeps the axis as it is."""
        return OPEN_GRAPH.get().Reshape(self, sizes)

    def shaped(self, shape: Any) -> Wire:
        """In a shape whose sizes may really be 0."""
        return OPEN_GRAPH.get().Reshape(self, shape, allowzero=1)

    def permute(self, *axes: int) -> Wire:
        return self if list(axes) == sorted(axes) else OPEN_GRAPH.get().Transpose(self, perm=axes)

    def moved(self, source: int, target: int, rank: int) -> Wire:
        axes = list(range(rank))
        axes.insert(target % rank, axes.pop(source))
        return self.permute(*axes)

    def _reduced(self, op_type: str, axis: Axes, keepdims: bool) -> Wire:
        g, axes = OPEN_GRAPH.get(), [axis] if isinstance(axis, int) else list(axis or ()) or None
        source = self.to(dtypes.int32) if self.dtype is dtypes.bool_ else self
        if op_type == "ReduceSum":
            return g.ReduceSum(source, axes, keepdims=int(keepdims))
        return g.node(op_type, source, axes=axes, keepdims=int(keepdims))

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Wire:
        """Truth values are counted in int32."""
        return self._reduced("ReduceSum", axis, keepdims)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> Wire:
        return self._reduced("ReduceMean", axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Wire:
        return self._reduced("ReduceMax", axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Wire:
        return self._reduced("ReduceMin", axis, keepdims)

    def any(self, axis: Axes = None, keepdims: bool = False) -> Wire:
        return self.sum(axis, keepdims) > 0

    def all(self, axis: Axes = None, keepdims: bool = False) -> Wire:
        return ~(~self).any(axis, keepdims)


class Edge(Wire):
    """A wire with what the program declares of it."""

    def __init__(self, source: Wire | str, spec: Spec, content: Any = None) -> None:
        super().__init__(source if isinstance(source, str) else source.name, spec.dtype, content)
        self.spec, self.shape, self.ndim = spec, spec.shape, spec.ndim
