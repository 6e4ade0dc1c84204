"""With many candidates, weak boxes are looked at only if the strong ones leave too few detections."""

import numpy as np
import pytest

import paddle
from paddle import fluid


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def detections(boxes, scores, per_class, overall):
    rows = []
    for label in range(1, len(scores)):
        kept = []
        for index in [each for each in np.argsort(-scores[label], kind="stable") if scores[label, each] > 0.1][
            :per_class
        ]:
            if all(overlap(boxes[index], boxes[other]) <= 0.3 for other in kept):
                kept.append(index)
        rows += [[label, scores[label, index], *boxes[index]] for index in kept]
    return np.array(rows)[np.sort(np.argsort([-row[1] for row in rows], kind="stable")[:overall])]


@pytest.mark.parametrize(("spread", "per_class", "overall"), [(9, 100, 5), (0.8, 100, 10), (0.05, 100, 7), (9, 2, 9)])
def test_the_result_is_that_of_suppressing_all(spread, per_class, overall):
    random = np.random.default_rng(0)
    corners = random.random((120, 2), "float32") * np.float32(spread)
    boxes, scores = np.hstack([corners, corners + 1]), random.random((4, 120), "float32").round(1)  # With ties.
    scores[scores < 0.15] = 0
    given = (paddle.to_tensor(each[None]) for each in (boxes, scores))
    with fluid.dygraph.guard():
        found = fluid.layers.multiclass_nms(*given, 0.1, per_class, overall)
    np.testing.assert_array_equal(found, detections(boxes, scores, per_class, overall))
