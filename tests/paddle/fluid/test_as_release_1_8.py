"""What only holds as release 1.8. The expected values were recorded on Paddle 1.8.5, where it runs them."""

import json

import numpy as np
import pytest

from paddle import fluid
from paddle.fluid import layers


@pytest.fixture
def seen(answer_as):
    answer_as("1.8")
    x = fluid.layers.data("x", [2, 3], append_batch_size=False, stop_gradient=False)
    hidden = x * x
    flat = layers.reshape(hidden, [6], inplace=True)
    (grad,) = fluid.gradients(layers.reduce_sum(flat * layers.range(0, 6, 1, "float32")), x)
    grid = layers.affine_grid(fluid.data("theta", [None, 2, 3]), [3, 1, 8, 9])
    true = layers.ones([1], "bool")
    either = layers.cond(true, lambda: layers.ones([1, 2], "float32"), lambda: layers.ones([3], "int32"))
    feed = {"x": np.ones((2, 3), "float32"), "theta": np.ones((3, 2, 3), "float32")}
    found = fluid.Executor(fluid.CPUPlace()).run(feed=feed, fetch_list=[hidden, grad, either, layers.rank(x)])
    with fluid.dygraph.guard(), fluid.dygraph.no_grad():
        kept = layers.dropout(layers.ones([2], "float32"), 0.25).numpy().tolist()
    with fluid.program_guard(fluid.Program()):

        class Echo(layers.RNNCell):
            def call(self, inputs, states):
                return inputs, states

        table = layers.assign(np.random.RandomState(3).randn(5, 5).astype("float32"))

        def after(ids):
            return layers.reshape(layers.gather(table, layers.reshape(ids, [-1])), [-1, 3, 5])

        decoder = layers.BeamSearchDecoder(Echo(), 0, 1, 3, embedding_fn=after)
        ids, _, lengths = layers.dynamic_decode(decoder, fluid.data("state", [-1, 1]), 4, return_length=True)
        beams = fluid.Executor(fluid.CPUPlace()).run(
            feed={"state": np.zeros((1, 1), "float32")}, fetch_list=[ids, lengths]
        )
    return json.loads(
        json.dumps(
            {
                "beams": [beams[0][0].T.tolist(), beams[1][0].tolist()],
                "dropout": kept,
                "unstacked": len(layers.unstack(layers.range(0, 3, 1, "int32"))),
                "masked": (fluid.data("losses", [None, 3, 1, 1]) * fluid.data("mask", [None, 3])).shape,
                "in place": [flat is hidden, hidden.shape, found[0].shape, found[1].tolist()],
                "open": [layers.linspace(0, 1, 5, "float32").shape, grid.shape],
                "sampled": layers.grid_sampler(fluid.data("images", [None, 1, 8, 9]), grid).shape,
                "branches": [either.shape, either.dtype == fluid.core.VarDesc.VarType.INT32, found[2].tolist()],
                "rank": found[3].tolist(),
            }
        )
    )


def test_reshape_in_place_changes_the_variable_and_keeps_its_gradient(seen):
    assert seen["in place"] == [True, [6], [6], [[0, 2, 4], [6, 8, 10]]]


def test_declarations_are_those_of_the_release(seen):
    assert (seen["open"], seen["sampled"], seen["rank"]) == ([[-1], [-1, -1, -1, 2]], [-1, 1, 8, 9], 2)


def test_layers_know_the_sizes_that_the_release_leaves_open(seen):
    assert seen["unstacked"] == 3


def test_unlike_branches_are_declared_as_the_false_one_and_run_as_the_chosen_one(seen):
    assert seen["branches"] == [[3], True, [[1, 1]]]


def test_dropout_tests_under_no_grad(seen):
    assert seen["dropout"] == [0.75, 0.75]


def test_an_operand_with_a_batch_axis_lines_up_with_the_first_axes(seen):
    assert seen["masked"] == [-1, 3, 1, 1]


def test_beam_search_leaves_lengths_and_ends_in_their_places(seen):
    assert seen["beams"] == [[[1, 1, 1, 1], [0, 0, 0, 0], [0, 1, 1, 1]], [4, 1, 2]]
