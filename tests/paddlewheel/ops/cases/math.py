import numpy as np
from op_cases import below, between, case, flags, floats, longs, real, unit, waves
from scipy import special

X, CUBE, ODD = real(2, 3), real(2, 3, 4), floats([1, np.nan, np.inf, -2])
TIED = floats([[1, 2, 3], [3, 2, 1]]), floats([[1, 3, 2], [3, 1, 2]])
BROADCASTING = {
    "add": np.add, "add_relu": lambda x, y: np.maximum(x + y, 0), "subtract": np.subtract, "multiply": np.multiply,
    "divide": np.divide, "remainder": np.remainder, "floor_divide": np.floor_divide, "fmax": np.fmax, "fmin": np.fmin,
    "heaviside": np.heaviside, "maximum": np.maximum, "minimum": np.minimum,
}
for name, formula in BROADCASTING.items():
    case(name, X, real(3), want=formula)
    case(name, CUBE, real(3), axis=1, want=lambda x, y, formula=formula: formula(x, y[:, None]))
case("divide", longs([7, -7]), longs([2, 2]), want=[3, -3])
case("remainder", longs([7, -7, 7]), longs([2, 2, -2]), want=np.remainder)
case("floor_divide", longs([7, -7, 7]), longs([2, 2, -2]), want=np.floor_divide)
case("maximum minimum", *TIED, shared=True)
case("elementwise_pow", unit(2, 3), real(2), axis=0, want=lambda x, y: x ** y[:, None])
for name in ("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"):
    formula = getattr(np, name.removesuffix("_than"))
    case(name, *TIED, want=formula)
    case(name, TIED[0], floats([1, 2]), axis=0, want=lambda x, y, formula=formula: formula(x, y[:, None]))
for name in ("nextafter", "hypot", "copysign", "logaddexp"):
    case(name, X, X, want=getattr(np, name))
for name in ("gcd", "lcm", "bitwise_and", "bitwise_or", "bitwise_xor"):
    case(name, longs([12, -9, 0]), longs([8, 6, 5]), want=getattr(np, name))
for name in ("logical_and", "logical_or", "logical_xor"):
    case(name, flags(8), flags(8), want=getattr(np, name))
case("atan2", X, X, want=np.arctan2)
case("gammainc", unit(3), unit(3), want=special.gammainc, via=lambda op, x, y: op(x.detach(), y))
case("gammaincc", unit(3), unit(3), want=special.gammaincc, via=lambda op, x, y: op(x.detach(), y))
case("bitwise_left_shift", longs([3, -3]), longs([1, 2]), want=np.left_shift)
case("bitwise_right_shift", longs([9, -9]), longs([1, 2]), want=np.right_shift)
case("logical_right_shift", longs([9, -1]), longs([1, 60]), want=[4, 15])
case("add_n", [X, X, X], want=sum)
case("minus", X, X, want=np.subtract)
case("scale", X, scale=2.0, bias=0.5, want=lambda x: 2 * x + 0.5)
case("scale", X, scale=2.0, bias=0.5, bias_after_scale=False, want=lambda x: 2 * (x + 0.5))
case("lerp", X, X, unit(3), want=lambda x, y, w: x + w * (y - x))
NEAR = floats([1, 100, np.nan]), floats([1.2, 105, np.nan])
case("isclose", *NEAR, rtol=0.06, atol=0.15, equal_nan=True, want=[True] * 3)
case("allclose", *NEAR, rtol=0.06, atol=0.15, equal_nan=True, want=True)
case("equal_all", *TIED, want=False)
case("all_equal_broadcast", floats([[1, 1], [2, 2]]), floats([1, 2]), axis=0, want=[True])

for name in ("real", "imag", "conj", "angle", "abs"):
    case(name, waves(3), want=getattr(np, name))
case("conj", X, want=lambda x: x)
case("angle", X, want=np.angle)
case("complex", X, X, want=lambda x, y: x + 1j * y)
case("as_complex", real(3, 2), want=lambda x: x[:, 0] + 1j * x[:, 1])
case("as_real", waves(3), want=lambda x: np.stack([x.real, x.imag], 1))

FORWARD = {"axes": [0], "normalization": "ortho", "forward": True}
BACKWARD = {"axes": [1], "normalization": "backward", "forward": False}
case("fft_c2c", waves(4, 3), **FORWARD, want=lambda x: np.fft.fft(x, axis=0, norm="ortho"))
case("fft_c2c", waves(4, 3), **BACKWARD, want=np.fft.ifft)
case("fft_r2c", real(4, 3), **FORWARD, onesided=True, want=lambda x: np.fft.rfft(x, axis=0, norm="ortho"))
case("fft_r2c", real(4, 3), **BACKWARD, onesided=False, want=np.fft.ifft)
case("fft_c2r", waves(2, 3), **BACKWARD, last_dim_size=5, want=lambda x: np.fft.irfft(x, 5))
case("fit_length", X, axis=0, length=3, want=lambda x: np.pad(x, [(0, 1), (0, 0)]))
case("fit_length", X, axis=1, length=2, want=lambda x: x[:, :2])
case("fft_shift", X, axes=[1], inverse=True, want=lambda x: np.fft.ifftshift(x, 1))
case("frame", real(5), frame_length=3, hop_length=2, axis=0, want=lambda x: np.stack([x[:3], x[2:]]))
case("overlap_add", floats([[1, 2, 3], [4, 5, 6]]), hop_length=2, axis=0, want=[1, 2, 7, 5, 6])
case("stft", real(2, 8), unit(4), n_fft=4, hop_length=4, normalized=True, onesided=True,
     want=lambda x, w: np.fft.rfft(x.reshape(2, 2, 4) * w, norm="ortho").swapaxes(1, 2))

case("p_norm", X, porder=3.0, axis=0, keepdim=True, want=lambda x: np.linalg.norm(x, 3, 0, True))
case("p_norm", X, asvector=True, want=np.linalg.norm)
case("frobenius_norm", CUBE, axis=[0, 2], keepdim=True, want=lambda x: np.linalg.norm(x, "fro", (0, 2), True))
case("singular_norm", CUBE, p=1, axis=[1, 2], keepdim=True, want=lambda x: np.linalg.norm(x, "nuc", (1, 2), True))
case("vector_norm", CUBE, p=3.0, axis=[0, 2], keepdim=False, want=lambda x: (abs(x) ** 3).sum((0, 2)) ** (1 / 3))
case("l1_norm", X, want=lambda x: abs(x).sum())
case("dist", X, real(3), p=1.0, want=lambda x, y: abs(x - y).sum())
case("renorm", floats([[3, 4], [0.3, 0.4]]), p=2.0, axis=0, max_norm=1.0, want=[[0.6, 0.8], [0.3, 0.4]])
case("cdist", X, real(4, 3), p=1.0, compute_mode="donot_use_mm_for_euclid_dist",
     want=lambda x, y: abs(x[:, None] - y).sum(2))
case("pdist", X, p=1.0, want=lambda x: [abs(x[0] - x[1]).sum()])

for name in ("sum", "mean", "amax", "amin", "max", "min", "prod", "all", "any", "logsumexp"):
    formula, x = getattr(np, name, special.logsumexp), flags(2, 3, 2) if name in ("all", "any") else CUBE
    case(name, x, want=formula)
    case(name, x, axis=[0, -1], keepdim=True, want=lambda x, formula=formula: formula(x, (0, 2), keepdims=True))
case("sum", below(9, 2, 3, dtype="int32"), axis=[1], dtype="float32", want=lambda x: x.sum(1))
case("sum", X, dtype="float64", want=np.sum)
case("max min", floats([[1, 1, 0, 0]]), axis=[1])
case("mean_all", X, want=np.mean)
case("legacy_isnan legacy_isinf", [X, ODD], want=[True])
case("legacy_isfinite", [X, ODD], want=[False])
case("reduce_as", CUBE, real(3, 1), want=lambda x, _: x.sum((0, 2))[:, None])
case("is_empty", X, want=False)
case("identity_loss", X, reduction=0, want=np.sum)

SCAN = {"exclusive": True, "reverse": True}
case("cumsum", TIED[0], axis=0, **SCAN, want=[[3, 2, 1], [0, 0, 0]])
case("cumsum", X, flatten=True, want=np.cumsum)
case("logcumsumexp", X, flatten=True, want=lambda x: np.logaddexp.accumulate(x.ravel()))
case("logcumsumexp", longs([[1], [2]]).astype("float32"), axis=0, **SCAN, want=[[2], [-np.inf]])
case("cumprod", TIED[0], dim=0, **SCAN, want=[[3, 2, 1], [1, 1, 1]])
case("cummax", real(4, 2), axis=0, dtype="int32", want=np.maximum.accumulate)
case("cummin", real(4, 2), axis=0, dtype="int32", want=np.minimum.accumulate)

case("var", CUBE, axis=[1], keepdim=True, correction=0.0, want=lambda x: x.var(1, keepdims=True))
case("median", real(4, 2), axis=[0], keepdim=True, mode="min", want=lambda x: np.sort(x, 0)[1:2])
case("median nanmedian", real(4, 2), axis=[0], keepdim=False, want=lambda x: np.median(x, 0))
case("nanmedian", floats([[1, np.nan, 3]]), axis=[1], keepdim=False, mode="min", want=[1])
case("quantile", floats([[1, np.nan, 3, 8], [0, 0, 0, 0]]), floats([0.3]), axis=[1], keepdim=True,
     interpolation="higher",
     skip_nan=True, want=[[[3], [0]]])
case("histogram", real(9), unit(9), bins=3, min=-1.0, max=2.0, density=True,
     want=lambda x, w: np.histogram(x, 3, (-1, 2), weights=w, density=True)[0])
case("histogram_bin_edges", X, bins=3, min=-1.0, max=2.0, want=[-1, 0, 1, 2])
case("histogramdd", real(9, 2), bins=[2, 3], ranges=[-2, 2, -3, 3], density=True,
     want=lambda x: np.histogramdd(x, [2, 3], [(-2, 2), (-3, 3)], density=True)[0])
case("bincount", longs([1, 1, 3]), floats([1, 2, 4]), minlength=5, want=[0, 3, 0, 4, 0])

for name in ("exp", "expm1", "square", "reciprocal", "abs", "sin", "cos", "atan", "sinh", "cosh", "asinh", "sinc",
             "floor", "ceil", "trunc", "sign"):
    case(name, X, want=getattr(np, name))
for name in ("log", "log1p", "log2", "log10", "sqrt", "tan", "asin", "acos", "atanh"):
    case(name, unit(2, 3), want=getattr(np, name))
for name in ("erf", "erfinv", "digamma", "i0", "i0e", "i1", "i1e"):
    case(name, unit(2, 3), want=getattr(special, name))
for name in ("isnan", "isinf", "isfinite", "signbit"):
    case(name, ODD, want=getattr(np, name))
case("rsqrt", unit(3), want=lambda x: x**-0.5)
case("acosh", between(1.1, 3, 3), want=np.arccosh)
case("lgamma", unit(3), want=special.gammaln)
case("logical_not", flags(4), want=np.logical_not)
case("bitwise_not", longs([3, -1]), want=np.invert)
HALVES = floats([0.5, 1.5, -2.5, 0.4])
case("round", HALVES, want=[1, 2, -3, 0])
case("round", HALVES, half_to_even=True, want=np.round)
case("round_to_even", HALVES, want=np.round)
case("pow", unit(3), y=2.5, want=lambda x: x**2.5)
case("clip", floats([-2, -1, 0, 0.5, 1]), min=-1.0, max=0.5, inclusive=True, want=[-1, -1, 0, 0.5, 0.5])
case("logit", floats([0.1, 0.4]), eps=0.2, want=special.logit([0.2, 0.4]))
case("stanh", X, scale_a=0.5, scale_b=2.0, want=lambda x: 2 * np.tanh(x / 2))
case("polygamma", unit(3), n=2, want=lambda x: special.polygamma(2, x))
case("frexp", X, want=np.frexp)
