import numpy as np
import pytest
import torch

from paddle import static
from paddlewheel.runtime.comparing import difference

ROWS = [[0, 0.9, 0, 0, 10, 10], [1, 0.8, 50, 50, 90, 90], [0, 0.5, 20, 20, 30, 30], [2, 0.3, 5, 60, 15, 70]]


def gap(got, want=ROWS, counts=None, masks=None, op="multiclass_nms3"):
    program = static.Program()
    program.global_block().add(op, {}, {}, {})
    sides = [
        [torch.tensor(np.float32(rows)), torch.tensor(counts or [len(rows)])]
        + ([torch.tensor(masks[i])] if masks else [])
        for i, rows in enumerate((got, want))
    ]
    return difference(*sides, program)


def changed(row, column, value):
    rows = np.float32(ROWS)
    rows[row, column] = value
    return rows


@pytest.mark.parametrize("seed", range(5))
def test_order_does_not_count_but_each_mask_goes_with_its_box(seed):
    order = np.roll(np.arange(4), 1) if not seed else np.random.default_rng(seed).permutation(4)
    masks = np.eye(4, dtype="int32").reshape(4, 2, 2)
    assert gap(np.float32(ROWS)[order], masks=(masks[order], masks)).size == 0
    assert (gap(np.float32(ROWS)[order], masks=(masks, masks)).size > 0.1) == (order.tolist() != [0, 1, 2, 3])


def test_order_counts_between_images_and_in_other_models():
    assert gap(ROWS[::-1], counts=[2, 2]).size > 0.1
    assert gap(ROWS[::-1], op="softmax").size > 0.1


@pytest.mark.parametrize("got", [changed(1, 0, 2), changed(1, 1, 0.79), changed(0, 4, np.nan), ROWS[1:], ROWS[:3]])
def test_another_class_score_or_count_is_a_difference(got):
    assert gap(got).size > 1e-3


def test_a_shifted_box_is_a_difference():
    assert gap(changed(1, 2, 51)).size > 1e-3


def test_ties_may_fall_either_way():
    at_the_end = gap([*ROWS[:3], [1, 0.3, 70, 0, 80, 10]])
    assert (at_the_end.size, at_the_end.rows, at_the_end.unpaired) == (0, 4, 1)
    level = changed(1, 1, 0.9)
    assert gap([[0, 0.9, 2, 2, 12, 12], *level[1:]], level).unpaired == 1
    assert gap([[0, 0.9, 200, 0, 210, 10], *level[1:]], level).size > 0.1
