import numpy as np
from op_cases import case, floats, ints, lod, longs, real, sigmoid, softmax, softplus, unit

X, P, COLUMN = real(3, 4), unit(3, 4), real(3, 1)
LABELS, BITS = longs([[2], [0], [1]]), floats([[1], [0], [1]])


def picked(x):
    return np.take_along_axis(x, LABELS, 1)


def huber(x, delta):
    return np.where(abs(x) <= delta, x * x / 2, delta * (abs(x) - delta / 2))


case(
    "warpctc",
    np.zeros((2, 1, 2), "float32"),
    ints([[0]]),
    longs([2]),
    longs([1]),
    blank=1,
    norm_by_times=True,
    want=[[-np.log(3 / 4)]],
)
case("warpctc", lod(real(5, 3), [2, 3]), lod(ints([[1], [2], [1]]), [1, 2]))
case(
    "warprnnt",
    real(1, 1, 2, 3),
    ints([[0]]),
    ints([1]),
    ints([1]),
    blank=2,
    fastemit_lambda=0.5,
    want=lambda x, *_: [-x[0, 0, 0, 0] - x[0, 0, 1, 2]],
)

case(
    "cross_entropy_with_softmax",
    X,
    LABELS,
    ignore_index=0,
    want=lambda x, label: (-np.log(picked(softmax(x))) * (label != 0), softmax(x)),
)
case(
    "cross_entropy_with_softmax",
    X,
    P,
    soft_label=True,
    axis=0,
    want=lambda x, p: -(p * np.log(softmax(x, 0))).sum(0, keepdims=True),
)
case("cross_entropy_with_softmax", P, LABELS, use_softmax=False, want=lambda p, _: -np.log(picked(p)))
case("cross_entropy cross_entropy2", P, LABELS, ignore_index=0, want=lambda p, label: -np.log(picked(p)) * (label != 0))
case("cross_entropy", P, P, soft_label=True, want=lambda p, q: -(q * np.log(p)).sum(1, keepdims=True))
case(
    "mean_cross_entropy",
    X,
    LABELS,
    ignore_index=0,
    only="eager",
    want=lambda x, _: -np.log(picked(softmax(x))[::2]).mean(),
)
case(
    "loss_of_classes",
    X,
    LABELS,
    ignore_index=0,
    axis=-1,
    only="eager",
    want=lambda x, label: -np.log(picked(softmax(x))) * (label != 0),
)
case(
    "margin_cross_entropy",
    floats([[0.5, 0.2]]),
    longs([0]),
    margin1=2.0,
    margin2=0.1,
    margin3=0.3,
    scale=4.0,
    want=softmax(4 * np.array([[np.cos(2 * np.pi / 3 + 0.1) - 0.3, 0.2]])),
)
case("margin_cross_entropy", P, LABELS, nranks=2, only="refused")

case(
    "smooth_l1",
    X,
    X,
    P,
    P,
    sigma=2.0,
    want=lambda x, y, a, b: ((4 * huber((x - y) * a, 0.25) * b).sum(1, keepdims=True), (x - y) * a),
)
case("rank_loss", BITS, COLUMN, COLUMN, want=lambda label, a, b: softplus(a - b) - label * (a - b))
case("margin_rank_loss", COLUMN, COLUMN, 2 * BITS - 1, margin=0.5, want=lambda a, b, s: (0.5 - s * (a - b)).clip(0))
case("hinge_loss", COLUMN, BITS, want=lambda x, y: (1 - x * (2 * y - 1)).clip(0))
case("bpr_loss", X, LABELS, want=lambda x, _: (softplus(x - picked(x)).sum(1, keepdims=True) - np.log(2)) / 3)
case(
    "teacher_student_sigmoid_loss",
    COLUMN,
    floats([[-2], [-1], [1.25]]),
    soft_max_up_bound=0.5,
    soft_max_lower_bound=-1.0,
    want=lambda x, _: softplus(x) * [[1], [1], [2]] - x * [[0], [1], [1.25]],
)
case(
    "center_loss",
    X,
    LABELS,
    X,
    floats([0.5]),
    cluster_num=3,
    need_update=True,
    want=lambda x, label, c, _: (x - c[[2, 0, 1]], None, c + (x[[1, 2, 0]] - c) / 4),
)
case("modified_huber_loss", floats([[-2], [0.5], [2]]), BITS, want=([[-2], [-0.5], [2]], [[8], [2.25], [0]]))
case("squared_l2_distance", X, X, want=lambda x, y: (x - y, ((x - y) ** 2).sum(1, keepdims=True)))

case("bce_loss", P, P, want=lambda p, y: -y * np.log(p) - (1 - y) * np.log(1 - p))
case(
    "sigmoid_cross_entropy_with_logits",
    COLUMN,
    BITS,
    normalize=True,
    ignore_index=0,
    want=lambda x, y: -np.log(sigmoid(x)) * y / 2,
)
case(
    "sigmoid_cross_entropy_with_logits",
    COLUMN,
    BITS,
    unit(3, 1),
    want=lambda x, y, w: w * y * softplus(-x) + (1 - y) * softplus(x),
)
case("kldiv_loss", X, X, reduction="batchmean", log_target=True, want=lambda x, t: (np.exp(t) * (t - x)).sum() / 3)
case(
    "nll_loss",
    X,
    LABELS[:, 0],
    unit(4),
    ignore_index=0,
    reduction="sum",
    want=lambda x, _, w: -x[0, 2] * w[2] - x[2, 1] * w[1],
)
case("huber_loss", X, X, delta=0.5, want=lambda x, y: huber(y - x, 0.5))
case("log_loss", unit(3, 1), BITS, epsilon=0.1, want=lambda p, y: -y * np.log(p + 0.1) - (1 - y) * np.log(1.1 - p))
case("label_smooth", P, unit(1, 4), epsilon=0.25, want=lambda x, prior: 0.75 * x + prior / 4)
case(
    "bilinear",
    X,
    real(3, 2),
    real(5, 4, 2),
    real(1, 5),
    want=lambda x, y, w, b: np.einsum("ni,kij,nj->nk", x, w, y) + b,
)

case("nce", X, LABELS, real(5, 4), real(5, 1), num_total_classes=5, num_neg_samples=2, sampler=1, seed=3)
case(
    "nce",
    X,
    LABELS,
    real(5, 4),
    num_total_classes=5,
    num_neg_samples=2,
    custom_neg_classes=[3, 4],
    want=lambda x, _, w: (None, sigmoid(np.hstack([picked(x @ w.T), x @ w[3:].T]))),
)
case(
    "hsigmoid_loss",
    real(1, 2),
    real(3, 2),
    longs([[1]]),
    num_classes=4,
    want=lambda x, w, _: softplus(-x @ w[1:2].T) + softplus(x @ w[:1].T),
)
case("sample_logits", X, LABELS, num_samples=2, seed=3)
case(
    "sample_logits",
    X,
    LABELS,
    np.hstack([LABELS, LABELS]),
    unit(3, 2),
    num_samples=1,
    use_customized_samples=True,
    remove_accidental_hits=False,
)
