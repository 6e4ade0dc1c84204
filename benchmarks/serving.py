"""Time each way in which a predictor can run the inference workloads, and say how far its result moves."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import workloads

import paddle
from paddle import inference

MODES = {
    "own engine": inference.Config.disable_onnxruntime,
    "ONNX Runtime": inference.Config.enable_onnxruntime,
    "int8": inference.Config.enable_mkldnn_int8,
    "bfloat16": inference.Config.enable_mkldnn_bfloat16,
}
ROUNDS = 3


def predictors(folder):
    """One for each mode that this processor has."""
    for mode, choose in MODES.items():
        config = inference.Config(folder)
        with warnings.catch_warnings(record=True, action="always") as refusals:
            choose(config)
        if not refusals:
            yield mode, inference.create_predictor(config)


def compare(model):
    x = paddle.to_tensor(workloads.batch(model)[0])
    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(workloads.seed_layer(workloads.build(model)).eval(), Path(folder, "model"), [x])
        served = dict(predictors(folder))
    steps = {mode: lambda each=each: each.run([x])[0].numpy() for mode, each in served.items()}
    rounds = [{mode: workloads.measure(step) for mode, step in steps.items()} for _ in range(ROUNDS)]
    times, exact = {mode: min(each[mode]["step_ms"] for each in rounds) for mode in steps}, steps["own engine"]()
    for mode, step in steps.items():
        error = np.linalg.norm(step() - exact) / np.linalg.norm(exact)
        print(f"{model:<10}{mode:<14}{times[mode]:7.2f} ms{times['own engine'] / times[mode]:6.2f}x  error {error:.1e}")


if __name__ == "__main__":
    for name in ("resnet50", "mobilenet", "encoder"):
        compare(name)
