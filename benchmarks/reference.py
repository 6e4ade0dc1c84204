"""The networks of workloads.py in the engines that a user could switch to.

`python reference.py NAME` prints the same JSON line as workloads.py. Training: `torch-` is plain
PyTorch and `compiled-` is `torch.compile`. Inference, in float32: `ort-` is ONNX Runtime and
`openvino-` is OpenVINO (install it with `--no-deps`, which leaves its telemetry out). `sgemm` prints
the best matrix-multiply rate found on this machine, which bounds the dense workloads.
"""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Callable
from functools import partial

import torch
from torch import nn
from workloads import THREADS, batch, measure

Step = Callable[[], float]

MOBILENET = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))


class Residual(nn.Module):
    def __init__(self, body: list[nn.Module], shortcut: list[nn.Module]) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), nn.Sequential(*shortcut)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x) + self.shortcut(x)


class Pooled(nn.Module):
    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body, self.head = body, nn.Linear(256, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.body(x)
        return self.head(y[0][:, -1] if isinstance(y, tuple) else y.mean(1))


def conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)]


def resnet(depths: tuple[int, ...], widen: int, classes: int) -> nn.Module:
    layers, inputs = [*conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        for index in range(depth):
            width, stride = 64 << stage, 2 if stage and not index else 1
            outputs = width * widen
            if widen == 1:
                body = [*conv(inputs, width, 3, stride), nn.ReLU(), *conv(width, width, 3)]
            else:
                body = [*conv(inputs, width, 1), nn.ReLU(), *conv(width, width, 3, stride), nn.ReLU()]
                body += conv(width, outputs, 1)
            layers += [Residual(body, conv(inputs, outputs, 1, stride) if inputs != outputs else []), nn.ReLU()]
            inputs = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, classes))


def mobilenet() -> nn.Module:
    layers, inputs = [*conv(3, 32, 3, 2), nn.ReLU6()], 32
    for expand, outputs, depth, first_stride in MOBILENET:
        for stride in [first_stride] + [1] * (depth - 1):
            width = inputs * expand
            body = [*conv(inputs, width, 1), nn.ReLU6()] if expand > 1 else []
            body += [*conv(width, width, 3, stride, width), nn.ReLU6(), *conv(width, outputs, 1)]
            layers += [Residual(body, [])] if stride == 1 and inputs == outputs else body
            inputs = outputs
    layers += [*conv(inputs, 1280, 1), nn.ReLU6(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(1280, 1000))


def build(model: str) -> nn.Module:
    if model == "mlp":
        hidden = [part for n in (784, 200, 200, 200) for part in (nn.Linear(n, 200), nn.Tanh())]
        return nn.Sequential(*hidden, nn.Linear(200, 10))
    if model == "lenet":
        stages = (nn.Conv2d(1, 6, 3, padding=1), nn.Conv2d(6, 16, 5))
        features = [part for stage in stages for part in (stage, nn.ReLU(), nn.MaxPool2d(2))]
        return nn.Sequential(*features, nn.Flatten(), nn.Linear(400, 120), nn.Linear(120, 84), nn.Linear(84, 10))
    if model == "encoder":
        layer = nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True)
        return Pooled(nn.TransformerEncoder(layer, 4, enable_nested_tensor=False))
    if model == "lstm":
        return Pooled(nn.LSTM(128, 256, batch_first=True))
    if model == "mobilenet":
        return mobilenet()
    return resnet((2, 2, 2, 2), 1, 10) if model == "resnet18" else resnet((3, 4, 6, 3), 4, 1000)


def train(model: str, compiled: bool = False) -> Step:
    x, y = batch(model)
    net = build(model)
    optimizer = torch.optim.Adam(net.parameters(), 1e-4, fused=True)

    def loss_of(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(net(x), y)

    forward = torch.compile(loss_of) if compiled else loss_of

    def step() -> float:
        loss = forward(torch.tensor(x), torch.tensor(y[:, 0]))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def exported(model: str) -> bytes:
    graph = io.BytesIO()
    torch.backends.mha.set_fastpath_enabled(False)  # its fused op has no ONNX form
    example = (torch.tensor(batch(model)[0]),)
    torch.onnx.export(build(model).eval(), example, graph, input_names=["x"], dynamo=False)
    return graph.getvalue()


def on_onnxruntime(model: str) -> Step:
    import onnxruntime

    x, _ = batch(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(exported(model), options, ["CPUExecutionProvider"])
    return lambda: float(abs(session.run(None, {"x": x})[0]).mean())


def on_openvino(model: str) -> Step:
    import openvino

    x, _ = batch(model)
    core = openvino.Core()
    settings = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(core.read_model(exported(model)), "CPU", settings).create_infer_request()
    return lambda: float(abs(request.infer({"x": x})[0]).mean())


def gflops(size: int = 1024) -> float:
    """PyTorch's BLAS and oneDNN differ by up to half, and which is ahead depends on the processor."""
    a = torch.randn(size, size)
    products = (lambda: a @ a, lambda: torch.ops.mkldnn._linear_pointwise(a, a, None, "none", [], ""))
    fastest = min(measure(lambda product=product: float(product()[0, 0]))["step_ms"] for product in products)
    return 2 * size**3 / fastest / 1e6


ENGINES = {"torch": train, "compiled": partial(train, compiled=True), "ort": on_onnxruntime, "openvino": on_openvino}

if __name__ == "__main__":
    engine, _, model = sys.argv[1].partition("-")
    print(json.dumps({"gflops": gflops()} if engine == "sgemm" else measure(ENGINES[engine](model))))
