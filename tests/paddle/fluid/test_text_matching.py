"""Layers over pairs of texts. The expected values were recorded on Paddle 1.8.5."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from paddle.fluid import contrib


def pairs(graph, count=32):
    """Two channels of 3 x 4 and of 2 x 2."""
    values = graph.input(np.arange(count, dtype="float64")[:, None], [24, count - 24])
    return values, graph.input(np.zeros((5, 1), "int64"), [3, 2]), graph.input(np.zeros((6, 1), "int64"), [4, 2])


@pytest.mark.parametrize(
    ("size", "stride", "expected"),
    [
        ([2, 3], [2, 1], [[268, 406, 448, 294, 770, 1118, 1184, 750], [820, 714]]),
        ([2, 2], 2, [[84, 184, 248, 492], [268]]),
    ],
)
def test_var_conv_2d_convolves_each_pair_at_its_own_size(graph, size, stride, expected):
    weights = graph.weights(np.arange(2.0 * np.prod(size))[None])
    out = contrib.var_conv_2d(*pairs(graph), 2, 1, size, stride, weights, dtype="float64")
    assert [np.ravel(each).tolist() for each in graph.sequences(out)] == expected
    graph.check_gradients(out / 1000)


def test_topk_pooling_counts_missing_values_as_zeros(graph):
    out = contrib.sequence_topk_avg_pooling(*pairs(graph), [1, 3], 2)
    first, second = graph.sequences(out)
    assert first == [[3, 2, 15, 14], [7, 6, 19, 18], [11, 10, 23, 22]]
    assert_allclose(second, [[25, 49 / 3, 29, 19], [27, 53 / 3, 31, 61 / 3]])


def test_sizes_that_do_not_cover_the_values_are_refused(graph):
    with pytest.raises(ValueError, match="need 32 values, but got 30"):
        graph(contrib.sequence_topk_avg_pooling(*pairs(graph, 30), [1], 2))
