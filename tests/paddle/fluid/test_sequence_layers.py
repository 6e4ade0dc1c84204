import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import paddle
import paddle.fluid as fluid
from paddle.fluid import layers

LENGTHS = [2, 0, 1, 4]
POOLS = {
    "sum": lambda rows: rows.sum(0),
    "average": lambda rows: rows.mean(0),
    "sqrt": lambda rows: rows.sum(0) / np.sqrt(len(rows)),
    "max": lambda rows: rows.max(0),
    "first": lambda rows: rows[0],
    "last": lambda rows: rows[-1],
}


def parts(rows, lengths=LENGTHS):
    return np.split(rows, np.cumsum(lengths)[:-1])


@pytest.mark.parametrize("kind", POOLS)
def test_pooling_gives_a_row_for_each_sequence_and_keeps_the_outer_level(graph, kind):
    x = np.random.randn(7, 2, 3)
    out = layers.sequence_pool(graph.input(x, [1, 3], LENGTHS), kind, pad_value=9)

    (found,) = graph.handles(out)

    assert_allclose(found, [POOLS[kind](rows) if len(rows) else np.full((2, 3), 9) for rows in parts(x)])
    assert found.recursive_sequence_lengths() == [[1, 3]]
    graph.check_gradients(out)


def test_max_pooling_sends_a_tied_gradient_to_the_first_row(graph):
    x = graph.input([[1.0], [5.0], [5.0]], [3])
    assert graph(*fluid.gradients([layers.sequence_pool(x, "max")], [x])).tolist() == [[0], [1], [0]]


@given(st.lists(st.integers(0, 4), min_size=1, max_size=5).filter(sum))
def test_rearranging_layers_agree_with_python_lists(new_graph, lengths):
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        graph, rows = new_graph(), np.arange(sum(lengths))[:, None]
        x, lists = graph.input(rows, lengths), [part.tolist() for part in parts(rows, lengths)]
        padded, sizes = layers.sequence_pad(x, layers.fill_constant([1], "int64", -1))

        assert graph(padded).tolist() == [each + [[-1]] * (max(lengths) - len(each)) for each in lists]
        assert graph.sequences(layers.sequence_unpad(padded, sizes)) == lists
        assert graph.sequences(layers.sequence_reverse(x)) == [each[::-1] for each in lists]
        assert graph.sequences(layers.sequence_concat([x, x])) == [each * 2 for each in lists]
        windows = [[[*np.ravel(each), -1][i : i + 2] for i in range(len(each))] for each in lists]
        assert graph.sequences(layers.sequence_enumerate(x, 2, -1)) == windows
        table = layers.lod_rank_table(x)
        assert graph.sequences(layers.array_to_lod_tensor(layers.lod_tensor_to_array(x, table), table)) == lists
        assert graph.sequences(layers.reorder_lod_tensor_by_rank(x, table)) == sorted(lists, key=lambda a: -len(a))


def test_expanding_repeats_sequences_or_rows(graph):
    x, y = graph.input([1, 2, 3, 4], [2, 1, 1]), graph.input(np.zeros(5), [2, 0, 1], [1, 2, 2])
    rows = graph.input([7, 8, 9])

    assert graph.sequences(layers.sequence_expand(x, y, ref_level=0)) == [[1, 2], [1, 2], [4]]
    assert graph(layers.sequence_expand(rows, y)).tolist() == [7, 8, 8, 9, 9]
    assert graph.sequences(layers.sequence_expand_as(rows, x)) == [[7, 7], [8], [9]]


def test_slicing_reshaping_scattering_and_masking(graph):
    x = graph.input(np.arange(6)[:, None], [2, 4])
    sliced = layers.sequence_slice(x, graph.input([[1], [1]]), graph.input([[1], [2]]))
    ids = graph.input([[0], [0], [2]], [2, 1])
    scattered = layers.sequence_scatter(graph.input(np.ones((2, 3))), ids, graph.input([[1.0], [2.0], [4.0]], [2, 1]))

    assert graph.sequences(sliced) == [[[1]], [[3], [4]]]
    assert graph.sequences(layers.sequence_reshape(x, 2)) == [[[0, 1]], [[2, 3], [4, 5]]]
    assert graph(scattered).tolist() == [[4, 1, 1], [1, 1, 5]]
    assert graph(layers.sequence_mask(graph.input([2, 0, 1]))).tolist() == [[1, 1], [0, 0], [1, 0]]


def test_lod_reset_takes_offsets_lengths_or_another_lod(graph):
    x, other = graph.input(np.arange(4), [4]), graph.input(np.zeros(4), [1, 3])

    for reset in (layers.lod_reset(x, other), *(layers.lod_reset(x, target_lod=t) for t in ([0, 1, 4], [1, 3]))):
        assert graph.sequences(reset) == [[0], [1, 2, 3]]
    assert graph.handles(layers.lod_append(x, [1, 1, 0, 2]))[0].lod() == [[0, 4], [0, 1, 2, 2, 4]]


def test_softmax_is_taken_within_each_sequence_without_overflow(graph):
    x = np.random.randn(7, 1)
    out = paddle.static.nn.sequence_softmax(graph.input(x + 1000, LENGTHS))

    assert_allclose(graph(out), np.concatenate([np.exp(rows) / np.exp(rows).sum() for rows in parts(x)]))
    graph.check_gradients(out)


@pytest.mark.parametrize("start", [None, 1, -3])
def test_convolution_never_looks_into_a_neighbouring_sequence(graph, start):
    x, weight = np.random.randn(7, 2), np.random.randn(6, 4)
    out = layers.sequence_conv(graph.input(x, LENGTHS), 4, padding_start=start, param_attr=graph.weights(weight))

    first = 3 + (-1 if start is None else start)
    padded = [np.pad(rows, [(3, 3), (0, 0)]) for rows in parts(x)]
    windows = [rows[first + i : first + i + 3].ravel() for rows in padded for i in range(len(rows) - 6)]
    assert_allclose(graph(out), np.array(windows) @ weight)
    graph.check_gradients(out)


def test_row_conv_looks_ahead(graph):
    out = layers.row_conv(graph.input([[1.0], [2.0], [4.0]], [2, 1]), 1, graph.weights([[1.0], [10.0]]))
    assert graph.sequences(out) == [[[21], [2]], [[4]]]


def test_an_image_becomes_the_sequence_of_its_patches(graph):
    images = np.arange(32.0).reshape(2, 1, 4, 4)
    out = layers.im2sequence(graph.input(images), 2, 2, input_image_size=graph.input([[4, 2], [2, 4]]))

    assert_array_equal(graph.sequences(out), [[[0, 1, 4, 5], [8, 9, 12, 13]], [[16, 17, 20, 21], [18, 19, 22, 23]]])


def test_an_image_that_is_alone_in_its_batch_is_taken_whole(graph):
    out = layers.im2sequence(graph.input(np.ones((1, 1, 4, 4))), 2, 2, input_image_size=graph.input([[2, 4]]))

    assert np.shape(graph.sequences(out)) == (1, 4, 4)  # As on Paddle 1.8.5.


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: layers.sequence_pool(g.input(np.ones((3, 1))), "sum"), "`input` must hold sequences"),
        (lambda g, x: layers.sequence_pad(x, g.input([0.0]), maxlen=1)[0], "longest sequence has 2"),
        (lambda g, x: layers.sequence_slice(x, g.input([1, 1]), g.input([1, 1])), "reach outside"),
        (lambda g, x: layers.sequence_expand_as(x, x), "2 sequences, but 3 rows"),
        (lambda g, x: layers.lod_reset(x, target_lod=[0, 2]), "must rise from 0 to 3"),
    ],
)
def test_sequences_that_do_not_fit_are_refused(graph, build, message):
    with pytest.raises(ValueError, match=message):
        graph(build(graph, graph.input(np.ones((3, 1)), [2, 1])))


def test_concat_along_the_rows_lays_the_sequences_end_to_end(graph):
    first, second = graph.input(np.float32([1, 2, 3]), [1, 2]), graph.input(np.float32([4, 5]), [2])
    assert graph.sequences(layers.concat([first, second, first])) == [[1], [2, 3], [4, 5], [1], [2, 3]]


def test_sequences_can_have_more_rows_than_were_declared(graph):
    x = fluid.data("x", [2, 1], lod_level=1)
    graph.feed["x"] = fluid.create_lod_tensor(np.float32([[1], [2], [4]]), [[2, 1]], fluid.CPUPlace())
    assert graph(layers.sequence_pool(layers.scale(x, 2.0), "sum")).tolist() == [[6], [8]]
    graph.feed["x"] = fluid.create_lod_tensor(np.ones((3, 2), "float32"), [[2, 1]], fluid.CPUPlace())
    with pytest.raises(ValueError, match=r"was fed shape \[3, 2\]"):
        graph(layers.scale(x, 2.0))


def test_filtering_by_tag_gives_each_kept_sample_a_weight_of_its_own(graph):
    rows, tags = graph.input(np.arange(5.0)[:, None], [2, 1, 2]), graph.input([[1], [2], [1]], [1, 1, 1])
    kept, weights = layers.filter_by_instag(rows, tags, graph.input([1]), is_lod=True)
    assert graph.sequences(kept) == [[[0], [1]], [[3], [4]]]
    assert graph.sequences(weights) == [[[1]], [[1]]]
