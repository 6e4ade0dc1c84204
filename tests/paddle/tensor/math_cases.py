"""Calls of the mathematical functions. Running this file under real Paddle records their results and gradients.

Each parameter of a case names one of the arrays in `ARRAYS`. Paddle 3.3.1 records every case, and 2.6.2 those in
`CHANGED_IN_3`.
"""

from pathlib import Path

import numpy as np

import paddle
from paddle import fft, linalg, signal

RECORDING = Path(__file__).with_name("math_3.3.1.npz")
EARLIER_RECORDING = RECORDING.with_name("math_2.6.2.npz")
CHANGED_IN_3 = ["integers_become_floats", "rounding", "ties_share_gradients", "clip_includes_bounds"]

_random = np.random.RandomState(3)
_square = _random.randn(2, 3, 3)
ARRAYS = {
    "x": _random.randn(2, 3, 4),
    "y": _random.randn(3, 4),
    "u": _random.rand(3, 4) * 0.8 + 0.1,
    "v": _random.randn(4),
    "a": _square + 2 * np.eye(3),
    "spd": _square @ _square.transpose(0, 2, 1) + np.eye(3),
    "ties": np.array([[2.0, 2.0, 1.0, 0.0], [0.5, 1.0, 1.0, 1.0], [0.0, -0.5, 2.5, 1.5]]),
    "gaps": np.array([[1.0, np.nan, 3.0, 8.0], [np.inf, 2.0, -np.inf, 5.0]]),
    "i": np.array([[7, -7, 12, 0], [3, 9, -18, 4], [1, 1, 2, 2]]),
    "j": np.array([2, -3, 5, 4]),
    "k": np.array([[0, 3], [2, 2], [1, 0]]),
    "z": _random.randn(3, 4) + 1j * _random.randn(3, 4),
    "wave": _random.randn(2, 32),
}


def each(names, *args):
    return [getattr(paddle, name)(*args) for name in names.split()]


CASES = {
    "operators": lambda x, u: [x + u, x - u, x * u, x / u, u**x, -x, abs(x), x @ u.T],
    "operators_with_numbers": lambda u: [u + 2, 2 - u, u * 1.5, u / 3, 3 / u, u**2, 2**u, u % 0.25],
    "integer_operators": lambda i, j: [i // j, i % j, i & j, i | j, i ^ j, ~i, i * 3, i**2, 9 // j, i << 2, i >> 1],
    "integers_become_floats": lambda i, j: [i / j, i / 2, i + 0.5, j.abs() ** 0.5, paddle.divide(i, j), j.exp()],
    "comparisons": lambda ties, i: [ties == 1, ties != 1, ties < 1, ties <= 1, ties > 1, ties >= 1, i > 1.5],
    "logic": lambda i, j: [*each("logical_and logical_or logical_xor", i > 1, j > 2), (i > 0).logical_not()],
    "closeness": lambda y: [y.isclose(y * 1.01, 0.0, 0.005), y.allclose(y + 1e-9), y.equal_all(y * 2), y.is_empty()],
    "exponentials": lambda u: each("exp expm1 log log1p log2 log10 sqrt rsqrt square reciprocal sigmoid logit", u),
    "angles": lambda u: each("sin cos tan asin acos atan sinh cosh tanh asinh atanh sinc", u),
    "special": lambda u: [*each("erf erfinv lgamma digamma i0 i0e i1 i1e stanh", u), u.polygamma(2), (u + 1).acosh()],
    "rounding": lambda ties: each("floor ceil round trunc frac sign", ties - 1),
    "decimals": lambda ties: (ties / 7).round(2),
    "non_finite": lambda gaps: [
        *each("isnan isinf isfinite isposinf isneginf signbit", gaps),
        gaps.nan_to_num(0.5, 9, -9),
    ],
    "complex": lambda z: [z.abs(), z.angle(), z.conj() * z, z.exp(), z.sum(0), z @ z.T],
    "binary": lambda y, u: each("maximum minimum fmax fmin atan2 hypot logaddexp copysign", y, u),
    "integer_functions": lambda i, j: [i.gcd(j), i.lcm(j), paddle.bitwise_right_shift(i, j.abs(), False), i.isin(j)],
    "ties_share_gradients": lambda ties: [ties.max(1), ties.amin(0), ties.maximum(paddle.ones_like(ties))],
    "clip_includes_bounds": lambda ties: [ties.clip(0.0, 1.0), ties.clip(max=2.0)],
    "lerp_and_scale": lambda x, y, u: [
        x.lerp(y, u.detach()),
        x.lerp(y, 0.3),
        paddle.scale(x, 2.0, 1.0, False),
        paddle.add_n([y, u]),
    ],
    "sums": lambda x: [x.sum(), x.sum([0, -1], keepdim=True), x.mean(1), x.mean(), x.prod([0, 2]), x.logsumexp(1)],
    "integer_sums": lambda i: [
        i.astype("int32").sum(0),
        (i > 0).sum(),
        i.count_nonzero(1),
        (i > 0).all(1),
        (i > 9).any(),
    ],
    "skipping_nan": lambda gaps: [gaps[:1].nansum(1), gaps[:1].nanmean(), gaps[:1].nanmedian(1)],
    "spread": lambda x: [x.var(), x.var([0, 2], False, True), x.std(1)],
    "medians": lambda x: [x.median(), x.median(2, True), *x.median(2, mode="min")],
    "quantiles": lambda x: [x.quantile(0.3), x.quantile([0.2, 0.9], [0, 2], True), x.quantile(0.4, 1, False, "higher")],
    "running": lambda x: [x.cumsum(), x.cumsum(1), x.cumprod(2), x.logcumsumexp(1), *x.cummax(1), *x.cummin()],
    "differences": lambda y, v: [
        y.diff(2),
        y.diff(axis=0, prepend=v[None]),
        y.trapezoid(v),
        y.cumulative_trapezoid(dx=0.5),
    ],
    "positions": lambda x, ties: [x.argmax(), x.argmin(1, True, "int32"), ties.argmax(1), x.argsort(1, True)],
    "ordering": lambda x: [x.sort(1), *x.topk(2), *x.topk(1, 1, False), *x.kthvalue(2, 1)],
    "most_frequent": lambda i: i.mode(1),
    "where": lambda x, y, v: [paddle.where(y > 0, x, v), paddle.where(y > 0, y, 0.5), (y > 0).nonzero()],
    "picking": lambda y, k: [y.masked_select(y > 0), y.index_select(k[0], 1), y.index_sample(k), y.take(k * 5, "wrap")],
    "multiplex": lambda y, u, k: paddle.multiplex([y, u], (k[:, :1] % 2).astype("int32")),
    "buckets": lambda ties, v: [paddle.searchsorted(ties[1], ties, right=True), paddle.bucketize(v, ties[1], True)],
    "counting": lambda i, k: [
        i.histogram(4),
        i.histogram(3, 0, 9),
        k.flatten().bincount(minlength=5),
        i.histogram_bin_edges(4),
    ],
    "products": lambda x, y, v, a: [a.bmm(x), y.mv(v), y.dot(y), x.inner(y), y.outer(v), y.kron(v), x.cross(x.flip(0))],
    "addmm": lambda a, y, v: paddle.addmm(v, a[0], y, 0.5, 2.0),
    "diagonals": lambda x, v: [x.diagonal(1, 1, 2), x.trace(-1, 1, 2), paddle.vander(v, 3)[1:]],
    "einsum": lambda x, y, v, a: [
        paddle.einsum("...ij,kj", x, y),
        paddle.einsum("bij,bjk,k->bi", a, x, v),
        paddle.einsum("bii", a),
    ],
    "choices": lambda j: [paddle.combinations(j, 2), paddle.cartesian_prod([j, j[:2]])],
    "vector_norms": lambda x: [
        x.norm(),
        x.norm(1, 1),
        x.norm(3, -1, True),
        x.norm(np.inf),
        linalg.vector_norm(x, 3, [0, 1]),
    ],
    "matrix_norms": lambda a: [linalg.matrix_norm(a, p) for p in ("fro", 1, -np.inf)] + [linalg.cond(a, "fro")],
    "distances": lambda x, y, u: [x.dist(y, 3), paddle.cdist(y, u), paddle.pdist(u)],
    "inverses": lambda a, y: [a.inverse(), linalg.det(a), linalg.slogdet(a)[1], a.matrix_power(-2), linalg.pinv(y)],
    "solvers": lambda a, x: [linalg.solve(a, x), linalg.triangular_solve(a, x, False, True)],
    "cholesky": lambda spd, x: [linalg.cholesky_solve(x, (spd + spd.mT).cholesky(True), True)],
    "spectra": lambda spd, y: [
        linalg.eigvalsh(spd + spd.mT),
        linalg.svd(y)[1],
        *map(abs, linalg.qr(y.T)),
        linalg.matrix_rank(y),
    ],
    "lu": lambda a: linalg.lu_unpack(*linalg.lu(a))[1:],
    "covariance": lambda y, a: [linalg.cov(y), linalg.corrcoef(y, False), linalg.multi_dot([a[0], a[1], y])],
    "fft": lambda x, z: [fft.fft(z, 6), fft.ifft2(z, norm="ortho"), fft.fftn(x, [2, 5]), fft.fftshift(x)],
    "real_fft": lambda x, z: [
        fft.rfft(x, 3, 1),
        fft.irfft(z, 7),
        fft.hfft2(z),
        fft.ihfftn(x),
        fft.rfft2(x, norm="forward"),
    ],
    "stft": lambda wave: [
        signal.stft(wave, 8, 2, 6),
        signal.istft(signal.stft(wave, 8, normalized=True), 8, length=30),
    ],
    "frames": lambda wave: [signal.frame(wave, 5, 3), signal.overlap_add(signal.frame(wave.T, 5, 3, 0), 2, 0)],
}


def arrays_of(name):
    code = CASES[name].__code__
    return {key: ARRAYS[key] for key in code.co_varnames[: code.co_argcount]}


def results(name):
    """Each output, and the gradient of the sum of all for each input that has one."""
    arrays = arrays_of(name)
    inputs = {key: paddle.to_tensor(value, stop_gradient=value.dtype.kind == "i") for key, value in arrays.items()}
    outs = CASES[name](**inputs)
    outs = list(outs) if isinstance(outs, list | tuple) else [outs]
    found = {f"{name}.{index}": out.numpy() for index, out in enumerate(outs)}
    if ends := [out for out in outs if not out.stop_gradient and out.numpy().dtype.kind in "fc"]:
        paddle.autograd.backward(ends)
    return found | {f"{name}.{key}": each.grad.numpy() for key, each in inputs.items() if each.grad is not None}


if __name__ == "__main__":
    path, names = {"3.3.1": (RECORDING, CASES), "2.6.2": (EARLIER_RECORDING, CHANGED_IN_3)}[paddle.__version__]
    np.savez_compressed(path, **{key: value for name in names for key, value in results(name).items()})
