import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import paddle
import paddle.fluid as fluid
from paddle.fluid import layers

# The chance of each next token, after each token. 0 starts and 3 ends; the greedy path is not the best one.
CHAIN = np.array([[0, 0.55, 0.45, 0], [0, 0.25, 0.4, 0.35], [0, 0.05, 0.05, 0.9], [0, 0, 0, 1]], "float32") + 1e-9


def logits_after(ids):
    return paddle.nn.functional.embedding(ids, paddle.assign(np.log(CHAIN).astype("float32")))


def counting(inputs, states):
    return inputs, states + 1


def test_beam_search_decoder_finds_what_greedy_search_misses(run):
    def decode(start):
        decoder = paddle.nn.BeamSearchDecoder(counting, 0, 3, 2, embedding_fn=logits_after)
        ids, states, lengths = paddle.nn.dynamic_decode(decoder, start, max_step_num=9, return_length=True)
        return ids, states.log_probs, lengths

    ids, log_probs, lengths = run(decode, start=np.zeros((2, 1), "float32"), constant=["start"], batched=["start"]).outs

    assert ids.transpose(0, 2, 1).tolist() == [[[2, 3, 3], [1, 2, 3]]] * 2
    assert_allclose(np.exp(log_probs), [[0.45 * 0.9, 0.55 * 0.4 * 0.9]] * 2, rtol=1e-5)
    assert lengths.tolist() == [[2, 3]] * 2


def test_greedy_decoding_freezes_finished_states(run):
    def decode(tokens, start):
        decoder = layers.BasicDecoder(counting, layers.GreedyEmbeddingHelper(logits_after, tokens, 3))
        outputs, states, lengths = layers.dynamic_decode(decoder, start, impute_finished=True, return_length=True)
        return outputs.sample_ids, states, lengths

    ids, states, lengths = run(decode, tokens=[0, 2], start=np.zeros((2, 1), "float32")).outs

    assert (ids.tolist(), states.tolist(), lengths.tolist()) == ([[1, 2, 3], [3, 3, 3]], [[3], [1]], [3, 1])


def test_sampling_draws_in_proportion_and_stops_after_the_last_step():
    helper = layers.SampleEmbeddingHelper(logits_after, paddle.zeros([4000], "int64"), 3)
    outputs, _ = layers.dynamic_decode(layers.BasicDecoder(counting, helper), paddle.zeros([4000, 1]), max_step_num=1)

    assert outputs.sample_ids.shape == [4000, 2]
    assert_allclose(np.bincount(outputs.sample_ids.numpy()[:, 0], minlength=4) / 4000, CHAIN[0], atol=0.03)


def test_teacher_forcing_feeds_each_step_once(run):
    def decode(x, lengths):
        decoder = layers.BasicDecoder(lambda x, total: (total + x, total + x), layers.TrainingHelper(x, lengths))
        return layers.dynamic_decode(decoder, x[:, 0] * 0)[0].cell_outputs

    x = np.random.rand(2, 3, 2).astype("float32")
    found = run(decode, x=x, lengths=[1, 3])

    assert_allclose(found.out, x.cumsum(1), rtol=1e-6)
    assert found.grads["x"][0, :, 0].tolist() == [3, 2, 1]


def test_beam_search_in_a_while_loop_gives_sentences_from_the_best_down(graph):
    step = layers.zeros([1], "int64")
    ids = layers.array_write(graph.input([[0], [2]], [1, 1], [1, 1]), step)
    scores = layers.array_write(graph.input(np.zeros((2, 1), "float32"), [1, 1], [1, 1]), step)
    going = layers.less_than(step, step + 1)
    with layers.While(going).block():
        last, total = layers.array_read(ids, step), layers.array_read(scores, step)
        chances = layers.exp(logits_after(layers.reshape(last, [-1])))
        chosen = layers.beam_search(last, total, None, chances, 2, 3, is_accumulated=False)
        layers.increment(step)
        for value, array in zip(chosen, (ids, scores), strict=True):
            layers.array_write(value, step, array)
        layers.logical_not(layers.is_empty(chosen[0]), out=going)
    sentences, totals = layers.beam_search_decode(ids, scores, 2, 3)

    assert graph.sequences(sentences) == [[0, 2, 3], [0, 1, 2, 3], [2, 3], [2, 1, 2, 3]]
    assert_allclose([np.exp(each[-1]) for each in graph.sequences(totals)], [0.405, 0.198, 0.9, 0.018], rtol=1e-5)
    assert graph.handles(sentences)[0].lod()[0] == [0, 2, 4]


@pytest.mark.parametrize("padded", [False, True])
def test_crf_agrees_with_a_sum_over_all_paths(graph, padded):
    lengths, x, tags = [3, 1, 2], np.random.randn(3, 3, 3), np.random.randint(3, size=(3, 3))
    weights, mask = np.random.randn(5, 3), np.arange(3) < np.array(lengths)[:, None]
    attr = graph.weights(weights)
    attr.name = "transitions"
    length = graph.input(lengths) if padded else None
    scores, labels = (graph.input(a) if padded else graph.input(a[mask], lengths) for a in (x, tags[..., None]))
    cost = layers.linear_chain_crf(scores, labels, attr, length)

    def score(rows, path):
        moves = sum(weights[2 + a, b] for a, b in itertools.pairwise(path))
        return rows[range(len(path)), path].sum() + moves + weights[0, path[0]] + weights[1, path[-1]]

    costs, best = [], []
    for rows, path, n in zip(x, tags, lengths, strict=True):
        every = {each: score(rows, each) for each in itertools.product(range(3), repeat=n)}
        costs.append(np.logaddexp.reduce(list(every.values())) - score(rows, path[:n]))
        best += max(every, key=every.get)
    decoded = graph(layers.crf_decoding(scores, attr, length=length))
    assert_allclose(graph(cost)[:, 0], costs)
    assert (decoded[mask] if padded else decoded[:, 0]).tolist() == best
    graph.check_gradients(cost)


@pytest.mark.parametrize(
    ("scheme", "guess", "truth", "counts"),
    [
        ("IOB", [0, 1, 4, 2, 1, 1], [0, 1, 4, 2, 3, 1], [4, 3, 2]),
        ("IOE", [0, 1, 1, 4, 2, 3], [0, 0, 1, 4, 2, 3], [4, 3, 2]),
        ("IOBES", [0, 2, 3, 8, 7, 7], [0, 1, 2, 8, 7, 8], [4, 2, 1]),
    ],
)
def test_chunks_are_counted_by_their_bounds_and_type(graph, scheme, guess, truth, counts):
    tags = (graph.input(np.array(each)[:, None], [5, 1]) for each in (guess, truth))
    found, true, right = counts

    expected = [right / found, right / true, 2 * right / (found + true), *counts]
    assert_allclose(np.ravel(graph(*layers.chunk_eval(*tags, scheme, 2))), expected, rtol=1e-6)


def test_ctc_loss_sums_alignments_and_the_decoder_collapses_them(graph):
    chances = np.array([[0.2, 0.8], [0.3, 0.7], [0.1, 0.9], [0.6, 0.4], [0.2, 0.8]])
    logits = graph.input(np.log(chances), [2, 3])
    loss = layers.warpctc(logits, graph.input(np.ones((3, 1), "int32"), [1, 2]))

    assert_allclose(np.exp(-graph(loss)[:, 0]), [1 - 0.2 * 0.3, 0.9 * 0.6 * 0.8])
    assert graph.sequences(layers.ctc_greedy_decoder(logits, blank=0)) == [[[1]], [[1], [1]]]


def levenshtein(a, b):
    if not a or not b:
        return len(a or b)
    return min(levenshtein(a[1:], b) + 1, levenshtein(a, b[1:]) + 1, levenshtein(a[1:], b[1:]) + (a[0] != b[0]))


@given(st.lists(st.tuples(*[st.lists(st.integers(0, 3), max_size=5)] * 2), min_size=1, max_size=4))
def test_edit_distance_is_levenshteins(pairs):
    guesses, truths = zip(*pairs, strict=True)
    padded = (paddle.to_tensor([each + [9] * (5 - len(each)) for each in side]) for side in (guesses, truths))
    lengths = (paddle.to_tensor(list(map(len, side))) for side in (guesses, truths))

    distances, count = fluid.layers.edit_distance(*padded, False, [3], *lengths)

    expected = [levenshtein(*([token for token in each if token != 3] for each in pair)) for pair in pairs]
    assert (distances.numpy()[:, 0].tolist(), int(count)) == (expected, len(pairs))


def shared_cell(graph):
    first = fluid.contrib.InitState(graph.input(np.float32([[0.1, 0.2, 0.3], [-0.5, 0.4, 0]])), need_reorder=True)
    cell = fluid.contrib.StateCell({"x": None}, {"h": first}, "h")
    cell.state_updater(lambda c: c.set_state("h", layers.fc([c.get_state("h"), c.get_input("x")], 3, act="tanh")))
    return cell


def with_sines(graph):
    graph.executor.run(fluid.default_startup_program())
    graph.started = True
    for each in fluid.default_main_program().all_parameters():
        each.set_value(2 * np.sin(2 * np.arange(np.prod(each.shape)) + 1).reshape(each.shape).astype("float32"))
    return graph


def test_a_training_decoder_matches_paddles_recorded_states(graph):
    decoder = fluid.contrib.TrainingDecoder(cell := shared_cell(graph))
    words = graph.input(np.float32([[1, 0], [0, 1], [1, 1]]), [1, 2])
    with decoder.block():
        cell.compute_state({"x": decoder.step_input(words)})
        cell.update_states()
        decoder.output(cell.out_state())
    assert_allclose(with_sines(graph)(decoder())[:, 1], [0.817, 0.8604, 0.7926], atol=1e-4)


def test_a_beam_search_over_a_cell_matches_paddles_recorded_sentences(graph):
    start = [graph.input(each, [1, 1], [1, 1]) for each in (np.zeros((2, 1), "int64"), np.ones((2, 1), "float32"))]
    decoder = fluid.contrib.BeamSearchDecoder(shared_cell(graph), *start, 6, 2, topk_size=4, max_len=3, beam_size=2)
    decoder.decode()
    ids, scores = decoder()
    assert with_sines(graph).sequences(ids) == [[0, 0, 0, 0], [0, 0, 0, 3]] * 2
    assert_allclose(graph(scores)[3::4], [-0.4479, -0.8854, -0.4768, -0.897], atol=1e-4)
