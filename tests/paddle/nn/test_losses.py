import itertools

import numpy as np
import pytest
from scipy import special, stats

import paddle
import paddle.nn.functional as F
from paddle import nn


def normal(*shape):
    return np.random.randn(*shape).astype("float32")


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("marker", [-100, 255])
def test_the_mean_cross_entropy_is_over_the_labels_that_count(run, marker):
    x = normal(4, 3)
    result = run(lambda x, y: F.cross_entropy(x, y, ignore_index=marker), x=x, y=[2, marker, marker, 1], batched="xy")
    close(result.out, -special.log_softmax(x, 1)[[0, 3], [2, 1]].mean())
    close(result.grads["x"][1:3], 0)
    assert run(lambda x, y: F.cross_entropy(x, y, ignore_index=marker), x=x, y=[marker] * 4).out == 0


def test_cross_entropy_with_class_weights_and_smoothing_along_an_inner_axis(run):
    x, y, weight = normal(2, 3, 2), np.array([[0, 2], [-100, 1]]), np.array([1, 2, 5], "float32")
    weighted, smoothed, negative = run(
        lambda x, y, w: [
            F.cross_entropy(x, y, w, axis=1),
            F.cross_entropy(x, y, axis=1, label_smoothing=0.3, reduction="none"),
            F.nll_loss(F.log_softmax(x, 1), y, w),
        ],
        x=x,
        y=y,
        w=weight,
        constant=["w"],
    ).outs
    logs = special.log_softmax(x, 1)
    picked = -np.take_along_axis(logs, y.clip(0)[:, None], 1)[:, 0]
    shares = weight[y.clip(0)] * (y >= 0)
    close([weighted, negative], (picked * shares).sum() / shares.sum())
    close(smoothed[:, 0], (0.7 * picked - 0.3 * logs.mean(1)) * (y >= 0))


def test_losses_of_values_follow_their_formulas(run, running_as):
    x, y = 2 * normal(3, 4), np.random.rand(3, 4).astype("float32")
    p, gap, sign = special.expit(x), abs(x - y), np.sign(y - 0.5)
    entropy = -y * np.log(p) - (1 - y) * np.log1p(-p)
    weighted = entropy * (1 + y * y) if running_as < "2.6" else entropy - y * y * np.log(p)
    cases = [
        (nn.MSELoss(), (gap**2).mean()),
        (nn.L1Loss("sum"), gap.sum()),
        (nn.SmoothL1Loss("none", 2.0), special.huber(2, gap)),
        (nn.BCEWithLogitsLoss(), entropy.mean()),
        (lambda x, y: F.binary_cross_entropy(F.sigmoid(x), y, y), (entropy * y).mean()),
        (lambda x, y: F.binary_cross_entropy_with_logits(x, y, pos_weight=y + 1), weighted.mean()),
        (nn.MultiLabelSoftMarginLoss(reduction="none"), entropy.mean(1)),
        (F.sigmoid_focal_loss, (entropy * (p + y - 2 * p * y) ** 2 * (0.75 - y / 2)).sum()),
        (nn.KLDivLoss("batchmean"), (y * (np.log(y) - x)).sum() / 3),
        (nn.PoissonNLLLoss(), (np.exp(x) - y * x).mean()),
        (lambda x, y: F.gaussian_nll_loss(x, y, y + 1, True), -stats.norm(x, np.sqrt(y + 1)).logpdf(y).mean()),
        (lambda x, y: F.soft_margin_loss(x, (y - 0.5).sign()), np.logaddexp(0, -sign * x).mean()),
        (lambda x, y: F.hinge_embedding_loss(x, (y - 0.5).sign()), np.where(sign > 0, x, (1 - x).clip(0)).mean()),
        (lambda x, y: F.margin_ranking_loss(x, y, (y - 0.5).sign(), 0.5), (0.5 - sign * (x - y)).clip(0).mean()),
        (
            lambda x, y: F.triplet_margin_loss(x, y, -y, p=1),
            (gap.sum(1) - abs(x + y).sum(1) + 1).clip(0).mean(),
        ),
    ]
    outs = run(lambda x, y: [loss(x, y) for loss, _ in cases], x=x, y=y, constant=["y"], batched="xy").outs
    for number, (out, (_, want)) in enumerate(zip(outs, cases, strict=True)):
        np.testing.assert_allclose(out, want, rtol=1e-4, atol=1e-5, err_msg=f"case {number}")


def test_margins_between_classes(run):
    x = np.array([[0.1, 0.2, 0.4, 0.8]], "float32")
    several, single = run(
        lambda x, y: [F.multi_label_margin_loss(x, y), F.multi_margin_loss(x, y[:, 0])], x=x, y=[[3, 0, -1, 1]]
    ).outs
    close([several.item(), single.item()], [(0.4 + 0.6 + 1.1 + 1.3) / 4, (0.3 + 0.4 + 0.6) / 4])


def test_ctc_sums_over_every_path_that_collapses_to_the_label(run):
    x = normal(4, 1, 3)
    p = special.softmax(x[:, 0], 1)
    paths = [
        path
        for path in itertools.product(range(3), repeat=4)
        if [key for key, _ in itertools.groupby(path) if key] == [1, 2]
    ]
    result = run(F.ctc_loss, log_probs=x, labels=np.array([[1, 2, 0]], "int32"), input_lengths=[4], label_lengths=[2])
    close(result.out, -np.log(sum(p[range(4), path].prod() for path in paths)) / 2)


def test_ctc_of_half_precision_logits_is_float32():
    one = paddle.to_tensor([1])
    loss = F.ctc_loss(paddle.zeros([1, 1, 4], "bfloat16"), one.reshape([1, 1]), one, one)
    assert (loss.dtype, float(loss)) == (paddle.float32, pytest.approx(np.log(4)))


def test_the_transducer_sums_over_when_the_label_is_emitted(run):
    x = special.log_softmax(normal(1, 2, 2, 3), -1)
    result = run(F.rnnt_loss, input=x, label=np.array([[2]], "int32"), input_lengths=[2], label_lengths=[1])
    early, late = x[0, 0, 0, 2] + x[0, 0, 1, 0], x[0, 0, 0, 0] + x[0, 1, 0, 2]
    close(result.out, -np.logaddexp(early, late) - x[0, 1, 1, 0])


def test_an_adaptive_softmax_is_a_distribution_whose_clusters_are_trained():
    layer, x, y = nn.AdaptiveLogSoftmaxWithLoss(16, 9, [3, 6]), paddle.randn([3, 16]), [8, 1, 4]
    picked, loss = layer(x, paddle.to_tensor(y))
    loss.backward()
    close(layer.log_prob(x).exp().sum(1), 1)
    close(picked, layer.log_prob(x).numpy()[range(3), y])
    assert [parameter.grad is not None for parameter in layer.parameters()] == [True] * 5


def test_arcface_adds_its_margin_to_the_angle_of_the_label():
    cosines = np.array([[0.2, 0.6]], "float32")
    loss = F.margin_cross_entropy(paddle.to_tensor(cosines), paddle.to_tensor([1]), scale=2.0)
    close(loss, -special.log_softmax([0.4, 2 * np.cos(np.arccos(0.6) + 0.5)])[1])


def test_sampled_class_centres_start_with_those_of_the_labels():
    labels, classes = F.class_center_sample(paddle.to_tensor([7, 2, 7]), 10, 4)
    assert (labels.tolist(), classes.tolist()[:2], len(set(classes.tolist()))) == ([1, 0, 1], [2, 7], 4)


@pytest.mark.parametrize(
    "loss",
    [
        lambda x, y: F.binary_cross_entropy_with_logits(x, y, reduction="sum"),
        lambda x, y: F.binary_cross_entropy_with_logits(x, y, reduction="sum", pos_weight=paddle.ones([2])),
        lambda x, y: F.soft_margin_loss(x, 2 * y - 1, "sum"),
        lambda x, y: 2 * F.multi_label_soft_margin_loss(x, y),
        lambda x, y: 2 * F.sigmoid_focal_loss(x, y, alpha=0.5, gamma=0.0),
    ],
)
def test_the_gradient_at_a_logit_of_zero_is_a_half_less_the_label(run, loss):
    result = run(loss, x=np.zeros((1, 2), "float32"), y=np.array([[0, 1]], "float32"), constant=["y"])
    close(result.grads["x"], [[0.5, -0.5]])


def test_a_masked_class_without_a_share_of_the_soft_label_costs_nothing():
    logits = paddle.to_tensor([[0.0, 0.0, -np.inf]], stop_gradient=False)
    loss = paddle.nn.functional.cross_entropy(logits, paddle.to_tensor([[1.0, 0.0, 0.0]]), soft_label=True)
    loss.backward()
    np.testing.assert_allclose([loss.item(), *logits.grad[0].tolist()], [np.log(2), -0.5, 0.5, 0], rtol=1e-6)
