"""A dropped predictor frees its weights at once, and a fork waits for the runs of other threads."""

import gc
import os
import subprocess
import sys

import pytest
import torch

import paddle
from paddle import inference, nn


def test_a_dropped_predictor_leaves_nothing_to_the_collector(tmp_path):
    def weights():
        return sum(type(each) is torch.Tensor and 211 in each.shape for each in gc.get_objects())

    net = nn.Sequential(nn.Conv2D(1, 211, 1), nn.BatchNorm2D(211), nn.ReLU(), nn.Flatten(), nn.Linear(211, 211))
    paddle.jit.save(net, tmp_path / "model", [paddle.static.InputSpec([None, 1, 1, 1])])
    gc.collect()
    gc.disable()
    try:
        before = weights()
        predictor = inference.create_predictor(inference.Config(tmp_path))
        predictor.run([paddle.ones([1, 1, 1, 1])])
        assert weights() > before
        del predictor
        assert weights() == before
    finally:
        gc.enable()


FORKING = """
import os, threading, time, numpy as np, paddle, torch
from paddle import inference, static

def fork(work):
    if not os.fork():
        work()
        os._exit(0)
    assert not os.wait()[1]

paddle.jit.save(lambda x: x.erf(), "net", [static.InputSpec([1], name="x")])
predictor, ones = inference.create_predictor(inference.Config("net")), np.ones(1, "float32")
paddle.enable_static()
executor = static.Executor()
program, _, fetches = static.load_inference_model("net", executor)
library, inside = threading.Lock(), threading.Event()

class Locking(torch.overrides.TorchFunctionMode):  # Stands for a kernel that holds a lock of its library.
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if "erf" in function.__name__:
            with library:
                inside.set()
                time.sleep(0.2)
        return function(*args, **kwargs or {})

def is_free():
    if library.locked():
        os._exit(1)

for run in (lambda: predictor.run([ones]), lambda: executor.run(program, {"x": ones}, fetches)):
    def work():
        with Locking():
            run()
    inside.clear()
    (thread := threading.Thread(target=work)).start()
    assert inside.wait(30)
    fork(lambda: (is_free(), run()))
    thread.join()

def waits_for_a_fork(x):
    (thread := threading.Thread(target=fork, args=[int])).start()
    thread.join()

with static.program_guard(program := static.Program()):
    static.py_func(waits_for_a_fork, static.data("x", [1]), None)
executor.run(program, {"x": ones})
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_a_fork_waits_for_kernels_but_not_for_user_functions(tmp_path):
    subprocess.run([sys.executable, "-c", FORKING], cwd=tmp_path, check=True, timeout=100)
