import numpy as np
import pytest

import paddle
from paddle import geometric


@pytest.mark.parametrize(
    ("reduction", "received", "gradient"),
    [("sum", [-2, 0, 5], [1, 1, 1]), ("mean", [-1, 0, 5], [0.5, 0.5, 1]), ("max", [0, 0, 5], [1, 0, 1])],
)
def test_messages_are_reduced_at_their_destination(run, reduction, received, gradient):
    edges = {"src": np.array([0, 1, 2]), "dst": np.array([0, 0, 2])}

    result = run(lambda x, src, dst: geometric.send_u_recv(x, src, dst, reduction), x=[0.0, -2.0, 5.0], **edges)

    assert (result.out.tolist(), result.grads["x"].tolist()) == (received, gradient)


def test_neighbours_are_sampled_by_weight_and_renumbered():
    row, starts, nodes = paddle.to_tensor([7, 8, 9, 7]), paddle.to_tensor([0, 3, 4]), paddle.to_tensor([1, 0])

    found, counts = geometric.weighted_sample_neighbors(row, starts, paddle.to_tensor([0.0, 1, 1, 1]), nodes, 2)

    assert (found.tolist(), counts.tolist()) == ([7, 8, 9], [1, 2])
    assert [each.tolist() for each in geometric.reindex_graph(nodes, found, counts)] == [
        [2, 3, 4],
        [0, 1, 1],
        [1, 0, 7, 8, 9],
    ]


def test_the_mean_of_a_segment_of_integers_is_cut_towards_zero():
    assert paddle.geometric.segment_mean(paddle.to_tensor([-1, -2]), paddle.to_tensor([0, 0])).tolist() == [-1]
