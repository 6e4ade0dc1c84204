"""Window functions, as SciPy defines them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddle._core.signatures import named
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.convert import Array
from paddlewheel.values.tensor import Tensor


def _centred(size: int) -> Array:
    return np.arange(size) - (size - 1) / 2


def _cosines(size: int, weights: Sequence[float]) -> Array:
    return np.cos(np.outer(np.linspace(-np.pi, np.pi, size), np.arange(len(weights)))) @ np.asarray(weights)


def _bohman(size: int) -> Array:
    distance = np.abs(np.linspace(-1, 1, size))
    return (1 - distance) * np.cos(np.pi * distance) + np.sin(np.pi * distance) / np.pi


def _tukey(size: int, alpha: float = 0.5) -> Array:
    inside = 1 - np.abs(np.linspace(-1, 1, size))
    return np.sin(np.pi / 2 * np.minimum(inside / min(alpha, 1), 1)) ** 2 if alpha > 0 else np.ones(size)


def _exponential(size: int, center: float | None = None, tau: float = 1.0) -> Array:
    return np.exp(-np.abs(_centred(size) if center is None else np.arange(size) - center) / tau)


def _taylor(size: int, nbar: int = 4, sll: float = 30, norm: bool = True) -> Array:
    orders, level = np.arange(1, nbar), (np.arccosh(10 ** (sll / 20)) / np.pi) ** 2
    zeros = nbar**2 * (level + (orders - 0.5) ** 2) / (level + (nbar - 0.5) ** 2)
    squares = orders[:, None] ** 2
    weights = -((-1.0) ** orders) * (1 - squares / zeros).prod(1) / (1 - squares / orders**2 + np.eye(nbar - 1)).prod(1)
    window = 1 + np.cos(2 * np.pi * np.outer(_centred(size), orders) / size) @ weights
    return window / (1 + weights.sum()) if norm else window


_SYMMETRIC: dict[str, Callable[..., Array]] = {
    "bartlett": np.bartlett,
    "blackman": np.blackman,
    "bohman": _bohman,
    "cosine": lambda size: np.cos(np.pi * _centred(size) / size),
    "exponential": _exponential,
    "gaussian": lambda size, std: np.exp(-0.5 * (_centred(size) / std) ** 2),
    "general_cosine": _cosines,
    "general_gaussian": lambda size, p, sig: np.exp(-0.5 * np.abs(_centred(size) / sig) ** (2 * p)),
    "general_hamming": lambda size, alpha: _cosines(size, [alpha, 1 - alpha]),
    "hamming": np.hamming,
    "hann": np.hanning,
    "kaiser": np.kaiser,
    "nuttall": lambda size: _cosines(size, [0.3635819, 0.4891775, 0.1365995, 0.0106411]),
    "taylor": _taylor,
    "triang": lambda size: 1 - 2 * np.abs(_centred(size)) / (size + size % 2),
    "tukey": _tukey,
}


def get_window(window: str | tuple[Any, ...], win_length: int, fftbins: bool = True, dtype: Any = "float64") -> Tensor:
    """A window by name, or by a tuple of its name and parameters. With `fftbins` it is periodic, not symmetric."""
    name, *parameters = window if isinstance(window, tuple) else (window,)
    if name not in _SYMMETRIC or win_length < 0:
        raise InvalidArgument(f"Expected one of {list(_SYMMETRIC)} and a length, but got {name!r} and {win_length}.")
    try:
        values = _SYMMETRIC[name](win_length + fftbins, *parameters)[:win_length]
    except TypeError as error:
        raise InvalidArgument(f"The {name} window cannot be made from the parameters {parameters}: {error}") from None
    return paddle.to_tensor(values if win_length > 1 else np.ones(win_length), dtype)


def _placed(
    window: Any, length: int, periodic: bool, dtype: Any, layout: Any, device: Any, requires_grad: bool
) -> Tensor:
    if layout not in (None, "strided"):
        raise InvalidArgument(f"A window is dense, but `layout` is {layout!r}.")
    return paddle.to_tensor(get_window(window, length, periodic), dtype or "float32", device, not requires_grad)


def _without_settings(kind: str, what: str) -> Callable[..., Tensor]:
    def function(
        window_length: int,
        periodic: bool = True,
        *,
        dtype: Any = "float32",
        layout: str | None = None,
        device: Any = None,
        pin_memory: bool = False,
        requires_grad: bool = False,
    ) -> Tensor:
        return _placed(kind, window_length, periodic, dtype, layout, device, requires_grad)

    return named(function, f"{kind}_window", f"{what}. `pin_memory` is a hint.")


hann_window = _without_settings("hann", "A raised cosine")
blackman_window = _without_settings("blackman", "Blackman's window")
bartlett_window = _without_settings("bartlett", "A triangle that starts at zero")


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: Any = "float32",
    layout: str | None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """`alpha - beta · cos(2πn / N)`. `pin_memory` is a hint."""
    return _placed(("general_cosine", [alpha, beta]), window_length, periodic, dtype, layout, device, requires_grad)


def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: Any = "float32",
    layout: str | None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """Kaiser's window. `pin_memory` is a hint."""
    return _placed(("kaiser", beta), window_length, periodic, dtype, layout, device, requires_grad)
