"""Results share memory, and writes arrive, as recorded from each release of Paddle."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import paddle

HERE = Path(__file__).parent

# Paddle loses these writes: its result happens to be strided, or the call gives a reversed view new memory.
KEPT = {
    "x[:, [0, 1]]": "r",
    "x[1:, [0, 1]]": "r",
    "m[:, :, [0, 1]]": "r",
    "gradient_of(x)": "r",
    'v = x[::-1]; v.set_value(np.full(v.shape, 7, "float32"))': "xv",
    'v = x[::-1][1:].T; v.set_value(np.full(v.shape, 7, "float32"))': "xv",
    'v = x[::-1]; v.get_tensor().set(np.full(v.shape, 7, "float32"), P.CPUPlace())': "xv",
    'v = x[::-1][1:].T; v.get_tensor().set(np.full(v.shape, 7, "float32"), P.CPUPlace())': "xv",
    "v = x[::-1]; v.copy_(P.full_like(v, 7), True)": "xv",
    "v = x[::-1][1:].T; v.copy_(P.full_like(v, 7), True)": "xv",
    "v = x[::-1][1:].T; P.add(v, v, out=v)": "xv",
}


@pytest.mark.release(None)
@pytest.mark.real_device
@pytest.mark.parametrize("release", ["1.8", pytest.param("2.6", marks=pytest.mark.long), "3.3"])
def test_memory_is_shared_as_in_the_release(release):
    recorded = json.loads((HERE / "aliasing.json").read_text())
    expected = {name: letters[release] for name, letters in recorded.items() if release in letters}
    expected = {name: KEPT.get(name.removesuffix(" turned"), letters) for name, letters in expected.items()}
    if release == "2.6":
        expected["z.as_real() turned"] = "ws"  # As in 3.3. 2.6 takes the transposed view for a contiguous one.
    command = [sys.executable, HERE / "aliasing_cases.py"]
    printed = subprocess.check_output(command, env={**os.environ, "PADDLEWHEEL_AS": release}, text=True)
    found = json.loads(printed)
    assert {name: found[name] for name in expected} == expected


@pytest.mark.release("2.6", "3.3")
@pytest.mark.parametrize("seed", range(20))
def test_writes_through_chains_of_slices_arrive_as_in_numpy(seed):
    random = np.random.default_rng(seed)
    array = np.arange(60, dtype="float32").reshape(5, 4, 3)
    views = [(array, paddle.to_tensor(array))]
    for _ in range(4):
        part, tensor = views[random.integers(len(views))]
        index = tuple(slice(None, None, int(step)) for step in random.choice([1, 1, 2, -1, -2], 3))
        order = random.permutation(3).tolist()
        views.append((part[index].transpose(order), tensor[index].transpose(order)))
    for position in random.integers(len(views), size=4):
        part, tensor = views[position]
        part[0] = -position
        tensor[0] = float(-position)
        part *= 2
        tensor.scale_(2.0)
        for part, tensor in views:
            np.testing.assert_array_equal(tensor.numpy(), part)


def test_the_operands_of_a_sum_get_gradients_in_memory_of_their_own():
    a, b = (paddle.to_tensor([1.0, 2.0], stop_gradient=False) for _ in range(2))
    for _ in range(2):
        ((a.reshape([1, 2]) + b.reshape([1, 2])) * 2).sum().backward()
    assert a.grad.tolist() == b.grad.tolist() == [4, 4]


def test_a_gradient_that_was_read_turns_to_zeros_when_it_is_cleared():
    x = paddle.to_tensor([1.0], stop_gradient=False)
    (x * 2).backward()
    held = x.grad
    x.clear_grad()
    assert held.tolist() == [0]
