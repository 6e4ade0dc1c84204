import os
import re
import subprocess
import sys

import pytest
import torch

import paddle
from paddlewheel.backend import blas

TWO_STEPS = """
import paddle
images = [paddle.ones([2, 16, 8, 8 + n]) for n in range(50)]
layer = paddle.nn.Conv2D(16, 16, 5)
for step in range(2):
    print("STEP", flush=True)
    for x in images:
        x.stop_gradient = False
        layer(x).sum().backward()
"""
COLLECTOR = """
import gc, weakref
class Cycle: pass
cycle = Cycle()
cycle.itself, reference = cycle, weakref.ref(cycle)
gc.{}()
before = gc.isenabled(), gc.get_freeze_count() > 0
import paddle
assert (gc.isenabled(), gc.get_freeze_count() > 0) == before
del cycle
gc.collect()
assert (reference() is not None) == before[1]
"""


def output_of(script, **variables):
    env = {**{key: value for key, value in os.environ.items() if "CACHE_CAPACITY" not in key}, **variables}
    return subprocess.run([sys.executable, "-c", script], env=env, check=True, capture_output=True, text=True).stdout


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch has no oneDNN here")
def test_a_step_with_fifty_shapes_of_convolution_compiles_nothing_again():
    printed = output_of(TWO_STEPS, ONEDNN_VERBOSE="profile_create", PADDLEWHEEL_NATIVE="0", CUDA_VISIBLE_DEVICES="")

    first, second = (each.count("cache_miss") for each in printed.split("STEP")[1:])

    assert first >= 50
    assert second == 0


@pytest.mark.parametrize("setting", ["enable", pytest.param("disable", marks=pytest.mark.long), "freeze"])
def test_importing_leaves_the_garbage_collector_as_it_was(setting):
    output_of(COLLECTOR.format(setting))


@pytest.mark.skipif(blas._set_blas_threads is None, reason="PyTorch has no MKL here")
@pytest.mark.parametrize(("size", "threads"), [(20, 1), (200, 2)])
def test_only_a_small_product_keeps_to_one_thread_and_only_while_it_runs(monkeypatch, size, threads):
    def blas_threads():
        return int(re.search(r"mkl_get_max_threads\(\) : (\d+)", torch.__config__.parallel_info())[1])

    def failing(*factors):
        raise RuntimeError(f"on {blas_threads()} threads")

    x, before = paddle.ones([size, size], "float64"), torch.get_num_threads()
    monkeypatch.setattr(torch, "matmul", failing)
    torch.set_num_threads(2)
    try:
        with pytest.raises(ValueError, match=f"on {threads} threads"):
            x @ x
        assert blas_threads() == 2
    finally:
        torch.set_num_threads(before)
