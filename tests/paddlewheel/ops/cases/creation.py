import numpy as np
from op_cases import case, floats, ints, lod, longs, real, unit

X = real(2, 3)

case("full", shape=[2], value=3, dtype="int32", want=[3, 3])
case("full", shape=[1], value=2**24 + 1, dtype="int64", holds=lambda out: out == 2**24 + 1)
case("full_like", X, value=2.5, dtype="float64", want=np.full((2, 3), 2.5))
case("assign_value", values=ints([1, 2]), shape=[2, 1], dtype="int32", want=[[1], [2]])
case("empty", shape=[2], dtype="int64", want=[0, 0])
case("fill", real(2), value=1.5, want=[1.5, 1.5])
case("fill_with_values", value=[1.0, 2.0], shape=[2, 1], dtype="int64", want=[[1], [2]])
LIKE = {"input_dim_idx": 1, "output_dim_idx": 1, "dtype": "float64"}
case("full_batch_size_like", X, shape=[1, -1], value=2.0, **LIKE, want=[[2, 2, 2]])
case("full_batch_size_like", lod(real(5, 1), [2, 3]), shape=[-1], want=[0, 0])

case("assign", X, want=np.copy)
case("cast", floats([1.7, -1.7]), dtype="int32", source="float32", idle="source", want=[1, -1])
case("shape", X, want=[2, 3])
case("numel", X, want=6)


def spread_over(low, high):
    return lambda out: low <= out.min() < low + 0.5 and high - 0.5 < out.max() <= high


def is_normal(out):
    return abs(out.mean() - 5) < 0.1 and abs(out.std() - 0.25) < 0.1


DIAGONAL = {"diag_num": 3, "diag_step": 3, "diag_val": 7.0}
case("uniform", shape=[3, 3], **DIAGONAL, holds=lambda out: out.trace() == 21)
case("uniform_batch_size_like", real(3), shape=[-1, 3], **DIAGONAL, holds=lambda out: out.trace() == 21)
for seeding, count in (({"seed": 3}, 200), ({}, 2000)):  # ONNX takes no seed.
    RANGE, NORMAL = {"min": 2.0, "max": 5.0, **seeding}, {"mean": 5.0, "std": 0.25, **seeding}
    case("uniform", shape=[count], **RANGE, dtype="float64", holds=spread_over(2, 5))
    case("uniform_like", real(count), **RANGE, holds=spread_over(2, 5))
    case("uniform_batch_size_like", X, shape=[count, -1], **RANGE, **LIKE, holds=spread_over(2, 5))
    case("gaussian", shape=[count], **NORMAL, dtype="float64", holds=is_normal)
    case("gaussian_like", real(count), **NORMAL, holds=is_normal)
    case("gaussian_batch_size_like", X, shape=[count, -1], **NORMAL, **LIKE, holds=is_normal)
case("truncated_gaussian_random", shape=[200], mean=3.0, std=4.0, seed=3, a=2.0, b=5.0, dtype="float64",
     holds=spread_over(2, 5))
case("randint", low=2, high=6, shape=[200], dtype="int32", seed=3, holds=spread_over(2, 5))
case("randperm", n=5, dtype="int32", seed=3, holds=lambda out: sorted(out) == [0, 1, 2, 3, 4])
case("randint", low=2, high=6, shape=[200], dtype="int32", holds=spread_over(2, 5))
case("randperm", n=5, dtype="int32", holds=lambda out: sorted(out) == [0, 1, 2, 3, 4])
case("bernoulli", floats([0, 1, 1]), want=[0, 1, 1])
case("poisson", floats([4] * 200), holds=lambda out: abs(out.mean() - 4) < 0.6)
case("exponential", real(2000), lam=4.0, holds=lambda out: abs(out.mean() - 0.25) < 0.1)
case("binomial", longs([3, 5]), floats([0, 1]), want=[0, 5])
case("standard_gamma", floats([4] * 200), holds=lambda out: abs(out.mean() - 4) < 0.6)
case("dirichlet", unit(2, 3), holds=lambda out: np.allclose(out.sum(1), 1))
case("multinomial", floats([[0, 1, 0]]), num_samples=2, replacement=True, want=[[1, 1]])
case("orthogonal", shape=[2, 3], gain=2.0, seed=3, dtype="float64",
     holds=lambda out: np.allclose(out @ out.T, 4 * np.eye(2)))
case("random_crop", floats([range(9)]), shape=[3], seed=3, holds=lambda out: np.diff(out).tolist() == [[1, 1]])
case("sampling_id", floats([[0.3, 0.4, 0.3]] * 9), min=0.35, max=0.65, want=[1] * 9)
case("sampling_id", floats([[0.3, 0.4, 0.3]] * 9), seed=3, holds=lambda out: set(out) <= {0, 1, 2})
case("shuffle_batch", floats([[0], [1], [2], [3]]), seed=3, holds=lambda out: sorted(out.ravel()) == [0, 1, 2, 3])

case("arange", start=1, end=8, step=3, dtype="int32", want=[1, 4, 7])
case("range_", floats([1]), floats([2]), floats([0.4]), want=[1, 1.4, 1.8])
case("linspace", floats([1]), floats([2]), ints([3]), dtype="float64", want=[1, 1.5, 2])
case("logspace", floats([1]), floats([3]), ints([3]), floats([2]), dtype="float64", want=[2, 4, 8])
case("eye", num_rows=2, num_columns=3, dtype="int32", want=np.eye(2, 3))
case("diag", floats([1]), offset=1, padding_value=5.0, want=[[5, 1], [5, 5]])
case("diag", X, offset=1, want=lambda x: np.diag(x, 1))
case("diag_embed", real(2), offset=1, dim1=1, dim2=0, want=lambda x: np.diag(x, 1).T)
case("tril_triu", X, diagonal=1, lower=True, want=lambda x: np.tril(x, 1))
case("tril_triu", X, want=np.triu)
case("tril_indices", row=2, col=3, offset=1, dtype="int32", want=np.stack(np.tril_indices(2, 1, 3)))
case("triu_indices", row=2, col=3, offset=1, dtype="int32", want=np.stack(np.triu_indices(2, 1, 3)))
case("meshgrid", [real(2), real(3)], want=lambda x: tuple(np.meshgrid(*x, indexing="ij")))
