import json

import numpy as np

import paddle
from paddle import fluid
from paddle.fluid import layers

ONES = np.ones((2, 3), "float32")


def test_the_profiler_lists_the_kernels_that_ran(tmp_path, capsys):
    with fluid.profiler.profiler("CPU", "calls", tmp_path / "trace"):
        layers.tanh(layers.tanh(layers.tanh(paddle.to_tensor(ONES))))
    assert ["tanh", "3"] in [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert json.loads((tmp_path / "trace").read_text())["traceEvents"]
