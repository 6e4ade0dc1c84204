"""Functions that carry a distribution along, with their inverses and the logarithms of their Jacobian determinants."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import paddle
from paddle.distribution import constraint, variable
from paddle.distribution.distribution import Distribution, Shape, summed
from paddle.nn import functional
from paddlewheel.core.errors import InvalidArgument, Unimplemented, of_type
from paddlewheel.values.tensor import Tensor

__all__ = [
    "AbsTransform", "AffineTransform", "ChainTransform", "ExpTransform", "IndependentTransform", "PowerTransform",
    "ReshapeTransform", "SigmoidTransform", "SoftmaxTransform", "StackTransform", "StickBreakingTransform",
    "TanhTransform", "Transform", "Type",
]  # fmt: skip


_VECTORS, _SHARES = variable.Independent(variable.real, 1), variable.Variable(False, 1, constraint.simplex)


class Type(enum.Enum):
    BIJECTION = "bijection"
    INJECTION = "injection"
    SURJECTION = "surjection"
    OTHER = "other"

    @classmethod
    def is_injective(cls, kind: Type) -> bool:
        return kind in (cls.BIJECTION, cls.INJECTION)


class Transform:
    """A subclass defines `_forward`, `_inverse`, and the log-determinant of either direction."""

    _type = Type.BIJECTION
    _domain: variable.Variable = variable.real
    _codomain: variable.Variable = variable.real

    @functools.cached_property
    def _event_ranks(self) -> tuple[int, int]:
        """How many last axes one input and one result have."""
        return self._domain.event_rank, self._codomain.event_rank

    def __call__(self, input: Any) -> Any:
        """Apply this to a tensor, after a transform, or to a distribution."""
        if isinstance(input, Distribution):
            return paddle.distribution.TransformedDistribution(input, [self])
        return ChainTransform([self, input]) if isinstance(input, Transform) else self.forward(input)

    def _is_injective(self) -> bool:
        return Type.is_injective(self._type)

    def _event(self, x: Tensor, side: int) -> Tensor:
        if of_type(x, Tensor, "a tensor", "xy"[side]).ndim < self._event_ranks[side]:
            raise InvalidArgument(f"{type(self).__name__} needs {self._event_ranks[side]} axes, but got {x.ndim}.")
        return x

    def forward(self, x: Tensor) -> Tensor:
        return self._defined("_forward")(self._event(x, 0))

    def inverse(self, y: Tensor) -> Any:
        return self._defined("_inverse")(self._event(y, 1))

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        if not self._is_injective():
            raise Unimplemented(f"{type(self).__name__} is not injective, so it has no Jacobian determinant.")
        if hasattr(self, "_inverse_log_det_jacobian") and not hasattr(self, "_forward_log_det_jacobian"):
            return -self._inverse_log_det_jacobian(self.forward(x))  # type: ignore[no-any-return]
        return self._defined("_forward_log_det_jacobian")(self._event(x, 0))

    def inverse_log_det_jacobian(self, y: Tensor) -> Any:
        if hasattr(self, "_inverse_log_det_jacobian"):
            return self._inverse_log_det_jacobian(self._event(y, 1))
        return -self._defined("_forward_log_det_jacobian")(self.inverse(y))

    def _defined(self, name: str) -> Callable[[Tensor], Tensor]:
        if not hasattr(self, name):
            raise Unimplemented(f"{type(self).__name__} does not define `{name}`.")
        return getattr(self, name)  # type: ignore[no-any-return]

    def forward_shape(self, shape: Shape) -> Shape:
        return self._forward_shape(of_type(shape, Sequence, "a list", "shape"))

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._inverse_shape(of_type(shape, Sequence, "a list", "shape"))

    def _forward_shape(self, shape: Shape) -> Shape:
        return shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        return self._forward_shape(shape)


class AbsTransform(Transform):
    """`|x|`. Its inverse gives both candidates, the negative one first."""

    _type, _codomain = Type.SURJECTION, variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return -y, y

    def _inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return paddle.zeros([], y.dtype), paddle.zeros([], y.dtype)


class AffineTransform(Transform):
    """`loc + scale * x`. Its log-determinant has the shape of `scale`."""

    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        self.loc, self.scale = of_type(loc, Tensor, "a tensor", "loc"), of_type(scale, Tensor, "a tensor", "scale")

    def _forward(self, x: Tensor) -> Tensor:
        return x.multiply(self.scale).add(self.loc)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.subtract(self.loc) / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self.scale.abs().log()

    def _forward_shape(self, shape: Shape) -> Shape:
        return tuple(paddle.broadcast_shapes(shape, self.loc.shape, self.scale.shape))


class ExpTransform(Transform):
    """`exp(x)`."""

    _codomain = variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


class PowerTransform(Transform):
    """`x ** power`."""

    _codomain = variable.positive

    def __init__(self, power: Tensor) -> None:
        self.power = of_type(power, Tensor, "a tensor", "power")

    def _forward(self, x: Tensor) -> Tensor:
        return x.pow(self.power)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.pow(1 / self.power)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return (x.pow(self.power - 1) * self.power).abs().log()

    def _forward_shape(self, shape: Shape) -> Shape:
        return tuple(paddle.broadcast_shape(shape, self.power.shape))


class SigmoidTransform(Transform):
    """`1 / (1 + exp(-x))`."""

    _codomain = variable.Variable(False, 0, constraint.Range(0.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.logit()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return functional.log_sigmoid(x) + functional.log_sigmoid(-x)


class TanhTransform(Transform):
    """`tanh(x)`."""

    _codomain = variable.Variable(False, 0, constraint.Range(-1.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return SigmoidTransform().forward_log_det_jacobian(x * 2) + math.log(4)


class SoftmaxTransform(Transform):
    """Softmax along the last axis. Its inverse, the logarithm, gives one of the many possible inputs."""

    _type, _domain, _codomain = Type.OTHER, _VECTORS, _SHARES

    def _forward(self, x: Tensor) -> Tensor:
        return functional.softmax(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(Transform):
    """From `n` real numbers to `n + 1` shares: each number says how much of what is left its share takes."""

    _domain, _codomain = _VECTORS, _SHARES

    @staticmethod
    def _evening(x: Tensor) -> Tensor:
        """With this subtracted, zeros give equal shares."""
        return paddle.arange(x.shape[-1], 0, -1, dtype=x.dtype).log()

    def _forward(self, x: Tensor) -> Tensor:
        taken, one = (x - self._evening(x)).sigmoid(), paddle.ones_like(x[..., :1])
        return paddle.concat([taken, one], -1) * paddle.concat([one, (1 - taken).cumprod(-1)], -1)

    def _inverse(self, y: Tensor) -> Tensor:
        shares = y[..., :-1]
        return (shares / (1 - shares.cumsum(-1))).log() + self._evening(shares)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return (self._forward(x)[..., :-1].log() + functional.log_sigmoid(self._evening(x) - x)).sum(-1)

    def _forward_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] + 1)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] - 1)


def _with_event(shape: Shape, old: Shape, new: Shape) -> tuple[int, ...]:
    cut = len(shape) - len(old)
    if cut < 0 or tuple(shape[cut:]) != old:
        raise InvalidArgument(f"The shape {list(shape)} must end with {list(old)}.")
    return (*shape[:cut], *new)


class ReshapeTransform(Transform):
    """Give the last axes another shape."""

    def __init__(self, in_event_shape: Shape, out_event_shape: Shape) -> None:
        self.in_event_shape = tuple(of_type(in_event_shape, Sequence, "a list", "in_event_shape"))
        self.out_event_shape = tuple(of_type(out_event_shape, Sequence, "a list", "out_event_shape"))
        if math.prod(in_event_shape) != math.prod(out_event_shape):
            raise InvalidArgument(f"The shapes {list(in_event_shape)} and {list(out_event_shape)} differ in size.")
        self._domain = variable.Independent(variable.real, len(in_event_shape))
        self._codomain = variable.Independent(variable.real, len(out_event_shape))

    def _forward(self, x: Tensor) -> Tensor:
        return x.reshape(self._forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self._inverse_shape(y.shape))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return summed(paddle.zeros_like(x), self._event_ranks[0])

    def _forward_shape(self, shape: Shape) -> Shape:
        return _with_event(shape, self.in_event_shape, self.out_event_shape)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return _with_event(shape, self.out_event_shape, self.in_event_shape)


def _log_det(transform: Transform, x: Tensor, rank: int) -> Tensor:
    """The log-determinant for events of the last `rank` axes, which may be more than the transform's own."""
    own, found = transform._event_ranks[0], transform.forward_log_det_jacobian(x)
    return found if rank == own else summed(found + summed(paddle.zeros_like(x), own), rank - own)


def _widened(values: variable.Variable, rank: int) -> variable.Variable:
    return variable.Independent(values, rank - values.event_rank)


class _Compound(Transform):
    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = [
            of_type(each, Transform, "a Transform", "transforms[i]")
            for each in of_type(transforms, Sequence, "a list", "transforms")
        ]

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self.transforms)


class ChainTransform(_Compound):
    """Each of `transforms` in turn."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        super().__init__(transforms)
        taken = given = 0
        for needs, makes in (each._event_ranks for each in self.transforms):
            taken, given = taken + max(needs - given, 0), max(given - needs, 0) + makes
        if self.transforms:
            self._domain = _widened(self.transforms[0]._domain, taken)
            self._codomain = _widened(self.transforms[-1]._codomain, given)

    def _forward(self, x: Tensor) -> Tensor:
        return functools.reduce(lambda x, each: each.forward(x), self.transforms, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return functools.reduce(lambda y, each: each.inverse(y), reversed(self.transforms), y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        total: Any = 0.0
        batch = x.ndim - self._event_ranks[0]
        for each in self.transforms:
            total, x = total + _log_det(each, x, x.ndim - batch), each.forward(x)
        return total  # type: ignore[no-any-return]

    def _forward_shape(self, shape: Shape) -> Shape:
        return functools.reduce(lambda shape, each: each.forward_shape(shape), self.transforms, shape)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return functools.reduce(lambda shape, each: each.inverse_shape(shape), reversed(self.transforms), shape)


class IndependentTransform(ChainTransform):
    """`base`, with more of the last axes counted as one event."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        super().__init__([base])
        if reinterpreted_batch_rank < 1:
            raise InvalidArgument(f"`reinterpreted_batch_rank` must be positive, but it is {reinterpreted_batch_rank}.")
        self._domain = variable.Independent(base._domain, reinterpreted_batch_rank)
        self._codomain = variable.Independent(base._codomain, reinterpreted_batch_rank)


class StackTransform(_Compound):
    """Each of `transforms` on its own slice along `axis`."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        super().__init__(transforms)
        self.axis = of_type(axis, int, "an integer", "axis")

    def _each(self, method: str, x: Tensor) -> Tensor:
        if x.shape[self.axis] != len(self.transforms):
            raise InvalidArgument(
                f"Axis {self.axis} of the shape {list(x.shape)} must have the size {len(self.transforms)}."
            )
        parts = [getattr(each, method)(part) for each, part in zip(self.transforms, x.unbind(self.axis), strict=True)]
        return paddle.stack(paddle.broadcast_tensors(parts), self.axis)

    def _forward(self, x: Tensor) -> Tensor:
        return self._each("forward", x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._each("inverse", y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._each("forward_log_det_jacobian", x)
