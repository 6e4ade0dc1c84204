"""Linear algebra: decompositions, solvers, norms and products."""

from paddle.tensor.linalg import *
from paddle.tensor.linalg import inverse as inv
from paddle.tensor.norms import cond, matrix_norm, norm, vector_norm
from paddle.tensor.products import cross, diagonal, matmul, matrix_transpose, vecdot

__all__ = [
    "cholesky", "cholesky_inverse", "cholesky_solve", "cond", "corrcoef", "cov", "cross", "det", "diagonal", "eig",
    "eigh", "eigvals", "eigvalsh", "householder_product", "inv", "lstsq", "lu", "lu_solve", "lu_unpack", "matmul",
    "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "multi_dot", "norm", "ormqr",
    "pca_lowrank", "pinv", "qr", "slogdet", "solve", "svd", "svd_lowrank", "svdvals", "triangular_solve", "vecdot",
    "vector_norm",
]  # fmt: skip
