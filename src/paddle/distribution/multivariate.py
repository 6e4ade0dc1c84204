"""Distributions of vectors and matrices."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.distribution.continuous import Beta, Gamma
from paddle.distribution.distribution import (
    Distribution,
    ExponentialFamily,
    Shape,
    parameters,
    require,
    sample_shape,
    times_log,
)
from paddlewheel.core.errors import InvalidArgument, of_type
from paddlewheel.values.tensor import Tensor

__all__ = [
    "Dirichlet", "LKJCholesky", "MultivariateNormal",
]  # fmt: skip


class Dirichlet(ExponentialFamily):
    """Shares that add up to 1 along the last axis."""

    def __init__(self, concentration: Tensor) -> None:
        (self.concentration,) = parameters(concentration)
        if not self.concentration.ndim:
            raise InvalidArgument("`concentration` must have at least one axis, but it is 0-d.")
        super().__init__(self.concentration.shape[:-1], self.concentration.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, keepdim=True) + 1)

    def rsample(self, shape: Shape = []) -> Tensor:
        drawn = Gamma(self.concentration, 1.0).rsample(shape)
        return drawn / drawn.sum(-1, keepdim=True)

    def log_prob(self, value: Tensor) -> Tensor:
        return times_log(self.concentration - 1, value).sum(-1) - self._log_normalizer(self.concentration)

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()

    def entropy(self) -> Tensor:
        return self._log_normalizer(self.concentration) - ((self.concentration - 1) * self._mean_log()).sum(-1)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return natural[0].lgamma().sum(-1) - natural[0].sum(-1).lgamma()


class MultivariateNormal(Distribution):
    """A normal vector, given its covariance, the inverse of that, or its lower Cholesky factor."""

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        given = [each for each in (covariance_matrix, precision_matrix, scale_tril) if each is not None]
        if len(given) != 1 or given[0].ndim < 2:
            raise InvalidArgument("Give one matrix: `covariance_matrix`, `precision_matrix` or `scale_tril`.")
        self.covariance_matrix, self.precision_matrix, self.scale_tril = covariance_matrix, precision_matrix, scale_tril
        matrix = given[0] if precision_matrix is None else given[0].inverse()
        self._factor = matrix.cholesky() if scale_tril is None else matrix.tril()
        self.loc, self.dtype = parameters(loc, self._factor[..., 0])[0], matrix.dtype
        super().__init__(self.loc.shape[:-1], self.loc.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._factor.square().sum(-1) + paddle.zeros_like(self.loc)

    def rsample(self, shape: Shape = []) -> Tensor:
        return self.loc + (self._factor @ paddle.randn([*sample_shape(shape, self.loc), 1], self.dtype)).squeeze(-1)

    def _whitened_square(self, columns: Tensor) -> Tensor:
        return paddle.linalg.triangular_solve(self._factor, columns, upper=False).square().sum([-2, -1])

    def log_prob(self, value: Tensor) -> Tensor:
        return (
            self.event_shape[0] - self._whitened_square(value.subtract(self.loc).unsqueeze(-1))
        ) / 2 - self.entropy()

    def entropy(self) -> Tensor:
        logs = self._factor.diagonal(0, -2, -1).log() + paddle.zeros_like(self.loc)
        return (logs + (1 + math.log(2 * math.pi)) / 2).sum(-1)


class LKJCholesky(Distribution):
    """The Cholesky factor of a correlation matrix whose density is proportional to `det**(concentration - 1)`.

    Both of Paddle's sampling methods, "onion" and "cvine", give this distribution, so one serves for both.
    """

    def __init__(self, dim: int = 2, concentration: Any = 1.0, sample_method: str = "onion") -> None:
        of_type(dim, int, "an integer", "dim")
        if dim < 2 or sample_method not in ("onion", "cvine"):
            raise InvalidArgument(
                f"Expected a `dim` of at least 2 and 'onion' or 'cvine', but got {dim} and {sample_method!r}."
            )
        self.dim, self.sample_method, (self.concentration,) = dim, sample_method, parameters(concentration)
        require(self.concentration > 0, "`concentration` must be positive.")
        super().__init__(self.concentration.shape, (dim, dim))

    def _rows(self) -> tuple[Tensor, Tensor]:
        """For each row but the first, the beta distribution of its squared length off the diagonal."""
        left = paddle.arange(1, self.dim, dtype=self.concentration.dtype)
        return left / 2, self.concentration.unsqueeze(-1) + (self.dim - 1 - left) / 2

    def sample(self, sample_shape: Shape = []) -> Tensor:
        squares = Beta(*self._rows()).sample(sample_shape)
        squares = paddle.concat([paddle.zeros_like(squares[..., :1]), squares], -1)
        directions = paddle.randn(self._extend_shape(sample_shape), squares.dtype).tril(-1)
        directions = directions / directions.norm(2, -1, True).clip(1e-30)
        return directions * squares.sqrt().unsqueeze(-1) + paddle.diag_embed((1 - squares).sqrt())

    def log_prob(self, value: Tensor) -> Tensor:
        half, rest = self._rows()
        volume = half * math.log(math.pi) + rest.lgamma() - (half + rest).lgamma()
        return ((rest - 1) * 2 * value.diagonal(0, -2, -1)[..., 1:].log() - volume).sum(-1)
