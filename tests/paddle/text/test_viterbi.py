import itertools

import numpy as np
import pytest

import paddle


@pytest.mark.parametrize("ends", [False, True])
def test_viterbi_finds_the_best_of_all_paths(run, ends):
    emissions, transitions, lengths = np.random.randn(3, 4, 3), np.random.randn(3, 3), [3, 1, 2]
    scores, paths = run(
        lambda x, t, n: list(paddle.text.viterbi_decode(x, t, n, ends)), x=emissions, t=transitions, n=lengths
    ).outs

    def score(row, path):
        inner = emissions[row, range(len(path)), path].sum() + transitions[path[:-1], path[1:]].sum()
        return inner + ends * (transitions[-1, path[0]] + transitions[-2, path[-1]])

    for row, length in enumerate(lengths):
        best = max((score(row, list(path)), path) for path in itertools.product(range(3), repeat=length))
        assert (scores[row], paths[row].tolist()) == (pytest.approx(best[0]), [*best[1], *[0] * (3 - length)])
