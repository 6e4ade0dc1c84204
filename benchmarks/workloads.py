"""Timed workloads written against Paddle's public API. Runs on Python 3.7 and later.

`python workloads.py NAME` prints one JSON line: the first call's time, the lower quartile of later
calls, peak memory, and a number computed by the work, so that two runs can be held equal.
"""

from __future__ import annotations

import json
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:  # Python 3.7, which Paddle 1.8 needs, cannot evaluate it.
    Step = Callable[[], float]
THREADS = len(os.sched_getaffinity(0))
SHAPES = {
    "mlp": (32, 784),
    "lenet": (64, 1, 28, 28),
    "resnet18": (16, 3, 64, 64),
    "encoder": (8, 128, 256),
    "lstm": (32, 50, 128),
    "resnet50": (1, 3, 224, 224),
    "mobilenet": (1, 3, 224, 224),
}


def batch(model: str) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.RandomState(0)
    shape = SHAPES[model]
    return random.randn(*shape).astype("float32"), random.randint(0, 10, (shape[0], 1))


def seeded(value: np.ndarray) -> np.ndarray:
    """Replace a randomly initialised weight by one that depends on its shape alone."""
    if value.size == 0 or value.min() == value.max():
        return value
    fan = value[0].size if value.ndim == 4 else value.shape[0]
    return (np.random.RandomState(value.size).randn(*value.shape) / fan**0.5).astype(value.dtype)


def seed_layer(layer: Any) -> Any:
    for parameter in layer.parameters():
        parameter.set_value(seeded(parameter.numpy()))
    return layer


def seed_program(program: Any, scope: Any, place: Any) -> None:
    for parameter in program.global_block().all_parameters():
        tensor = scope.find_var(parameter.name).get_tensor()
        tensor.set(seeded(np.array(tensor)), place)


def build(model: str) -> Any:
    from paddle import nn
    from paddle.vision import models

    class Encoder(nn.Layer):
        def __init__(self) -> None:
            super().__init__()
            layer = nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, activation="gelu")
            self.body = nn.TransformerEncoder(layer, 4)
            self.head = nn.Linear(256, 10)

        def forward(self, x: Any) -> Any:
            return self.head(self.body(x).mean(1))

    class Recurrent(nn.Layer):
        def __init__(self) -> None:
            super().__init__()
            self.body = nn.LSTM(128, 256)
            self.head = nn.Linear(256, 10)

        def forward(self, x: Any) -> Any:
            return self.head(self.body(x)[0][:, -1])

    def mlp() -> Any:
        hidden = [part for n in (784, 200, 200, 200) for part in (nn.Linear(n, 200), nn.Tanh())]
        return nn.Sequential(*hidden, nn.Linear(200, 10))

    return {
        "mlp": mlp,
        "lenet": lambda: models.LeNet(),
        "resnet18": lambda: models.resnet18(num_classes=10),
        "encoder": Encoder,
        "lstm": Recurrent,
        "resnet50": lambda: models.resnet50(),
        "mobilenet": lambda: models.mobilenet_v2(),
    }[model]()


def fluid(model: str) -> Step:
    from paddle import fluid
    from paddle.fluid import layers

    place = fluid.CPUPlace()
    label = fluid.data("y", [-1, 1], "int64")
    if model == "text":
        random = np.random.RandomState(0)
        lengths = random.randint(10, 80, 32).tolist()
        ids = random.randint(0, 5000, (sum(lengths), 1))
        feed = {"x": fluid.create_lod_tensor(ids, [lengths], place), "y": batch("lstm")[1]}
        words = layers.data("x", [1], dtype="int64", lod_level=1)
        gates = layers.fc(layers.embedding(words, [5000, 128]), 512)
        hidden = layers.sequence_pool(layers.dynamic_lstm(gates, 512)[0], "max")
    elif model == "lenet":
        feed = {"x": batch(model)[0], "y": batch(model)[1]}
        hidden = fluid.data("x", [-1, 1, 28, 28])
        for filters in (20, 50):
            hidden = fluid.nets.simple_img_conv_pool(hidden, filters, 5, 2, 2, act="relu")
    else:
        feed = {"x": batch(model)[0], "y": batch(model)[1]}
        hidden = fluid.data("x", [-1, 784])
        for _ in range(4):
            hidden = layers.fc(hidden, 200, act="tanh")
    loss = layers.mean(layers.cross_entropy(layers.fc(hidden, 10, act="softmax"), label))
    fluid.optimizer.Adam(1e-4).minimize(loss)
    executor, main = fluid.Executor(place), fluid.default_main_program()
    executor.run(fluid.default_startup_program())
    seed_program(main, fluid.global_scope(), place)
    return lambda: executor.run(main, feed, [loss], use_program_cache=True)[0].item()


def static(model: str) -> Step:
    import paddle

    paddle.enable_static()
    x, y = batch(model)
    logits = build(model)(paddle.static.data("x", x.shape))
    loss = paddle.nn.functional.cross_entropy(logits, paddle.static.data("y", y.shape, "int64"))
    paddle.optimizer.Adam(1e-4).minimize(loss)
    executor, main = paddle.static.Executor(paddle.CPUPlace()), paddle.static.default_main_program()
    executor.run(paddle.static.default_startup_program())
    seed_program(main, paddle.static.global_scope(), paddle.CPUPlace())
    return lambda: executor.run(main, {"x": x, "y": y}, [loss])[0].item()


def eager(model: str) -> Step:
    import paddle

    if model == "ops":
        a = paddle.ones([8, 8])
        return lambda: float([(a + a).tanh().reshape([64]).sum() for _ in range(250)][-1])
    x, y = batch(model)
    net = seed_layer(build(model))
    optimizer = paddle.optimizer.Adam(1e-4, parameters=net.parameters())

    def step() -> float:
        loss = paddle.nn.functional.cross_entropy(net(paddle.to_tensor(x)), paddle.to_tensor(y))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return float(loss)

    return step


def infer(model: str) -> Step:
    import paddle
    from paddle import inference

    x, _ = batch(model)
    net = seed_layer(build(model))
    net.eval()
    with tempfile.TemporaryDirectory() as folder:
        prefix = os.path.join(folder, "model")
        paddle.jit.save(net, prefix, [paddle.static.InputSpec(x.shape, "float32", "x")])
        graph = prefix + (".json" if os.path.exists(prefix + ".json") else ".pdmodel")
        config = inference.Config(graph, prefix + ".pdiparams")
        config.disable_glog_info()
        config.enable_mkldnn()
        config.set_cpu_math_library_num_threads(THREADS)
        predictor = inference.create_predictor(config)

    def step() -> float:
        predictor.get_input_handle("x").copy_from_cpu(x)
        predictor.run()
        output = predictor.get_output_handle(predictor.get_output_names()[0])
        return float(np.abs(output.copy_to_cpu()).mean())

    return step


TRAINED = ("mlp", "lenet", "resnet18", "encoder", "lstm")
KINDS = {"fluid": fluid, "static": static, "eager": eager, "infer": infer}
NAMES = [
    *("fluid-" + model for model in ("mlp", "lenet", "text")),
    *("static-" + model for model in TRAINED),
    *("eager-" + model for model in (*TRAINED, "ops")),
    *("infer-" + model for model in ("resnet50", "mobilenet", "encoder")),
]


def timed(step: Step) -> tuple[float, float]:
    start = time.perf_counter()
    value = step()
    return time.perf_counter() - start, value


def measure(step: Step, seconds: float = 1.5) -> dict[str, float]:
    first, _ = timed(step)
    value = [step(), step()][-1]
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        times.append(timed(step)[0])
    return {
        "first_ms": first * 1e3,
        "step_ms": float(np.percentile(times, 25)) * 1e3,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "value": value,
    }


if __name__ == "__main__":
    kind, model = sys.argv[1].split("-")
    print(json.dumps(measure(KINDS[kind](model))))
