import array
import itertools

import numpy as np
import pytest

from paddlewheel.native import linking, team
from paddlewheel.native.linking import LINE, SLOT

pytestmark = pytest.mark.usefixtures("instructions")


def linked(steps, parts, sizes, outside):
    """The arguments of each step, and the size of the arena."""
    words = [word for each in steps for word in (0, 1, len(each) + team.STEP_HEADER, *each)]
    table = array.array("q", team.header(len(steps), 0) + words)
    linking.link(table, parts, sizes, outside)
    rest = iter(table[team.HEADER :])
    found = [list(itertools.islice(rest, team.STEP_HEADER, team.STEP_HEADER + len(each))) for each in steps]
    return found, table[team.ARENA_BYTES]


@pytest.mark.parametrize("seed", range(20))
def test_values_that_are_needed_at_once_never_share_memory(seed):
    random = np.random.default_rng(seed)
    sizes = [0, 0, *(4 * random.integers(1, 200, 40)).tolist()]
    uses = [(2 + (step + random.integers(0, 9, 3)) % 40).tolist() for step in range(45)]

    found, arena = linked([[slot * SLOT for slot in each] for each in uses], [], sizes, [])

    starts, steps = {}, {}
    for step, (slots, addresses) in enumerate(zip(uses, found, strict=True)):
        for slot, address in zip(slots, addresses, strict=True):
            assert starts.setdefault(slot, address - SLOT) == address - SLOT
            steps.setdefault(slot, []).append(step)
    assert all(start % LINE == 0 and LINE <= start <= arena - sizes[slot] for slot, start in starts.items())
    for low, high in itertools.combinations(sorted(starts, key=starts.get), 2):
        if steps[low][0] <= steps[high][-1] and steps[high][0] <= steps[low][-1]:
            assert starts[low] + sizes[low] <= starts[high]


def test_a_chain_takes_the_memory_of_two_values():
    steps = [[slot * SLOT, (slot + 1) * SLOT] for slot in range(2, 11)]

    assert linked(steps, [], [0, 0, *[10 * LINE] * 10], [])[1] == 21 * LINE


def test_a_part_gets_its_operands_and_slots_of_the_whole_plan():
    # The part's slots 2 and 3 are its operands, and its slot 4 is the plan's slot 5.
    steps = [[4 * SLOT, -7], [2 * SLOT + 4, 3 * SLOT + 8, 4 * SLOT + 12, SLOT, 99]]

    found, _ = linked(steps, [5, 13, 2, SLOT, 4 * SLOT + 16, 1000], [0, 0, 0, 0, 64, 64], [5])

    assert found == [[SLOT + LINE, -7], [SLOT + LINE + 20, 1008, 2 * SLOT + 12, SLOT, 99]]
