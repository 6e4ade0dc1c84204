"""Write or read the models of `check_peers.py`, with whichever `paddle` this interpreter has. Needs Python 3.7.

python peer_models.py write|read FOLDER [PATTERN]
"""

import fnmatch
import os
import sys
import traceback
import warnings

import numpy as np

import paddle

MAJOR = int(paddle.__version__.split(".")[0])
RNG = np.random.RandomState(0)


def floats(*shape):
    return RNG.randn(*shape).astype("float32")


def eager_cases():
    """For each name: a layer, its inputs, and the shapes that they are declared with."""
    nn, F = paddle.nn, paddle.nn.functional

    class Net(nn.Layer):
        def __init__(self, function, **layers):
            super().__init__()
            self.function = function
            for name, layer in layers.items():
                setattr(self, name, layer)

        def forward(self, x):
            return self.function(self, x)

    class Branching(nn.Layer):
        def __init__(self):
            super().__init__()
            self.step = nn.Linear(3, 3)

        def forward(self, x, steps):
            x = x * 2 if x.sum() > 0 else x - 1
            count = paddle.zeros([1], "int64")
            while count < steps:
                x = paddle.tanh(self.step(x))
                if x.mean() > 0:
                    x = x + 0.5
                count = count + 1
            return x, count

    def convolutional(net, x):
        h = F.max_pool2d(F.hardswish(net.norm(net.conv(x))), 2)
        h = h * F.hardsigmoid(F.adaptive_avg_pool2d(F.relu6(net.depthwise(h)), 1))
        up = paddle.concat([net.up(h), F.interpolate(h, scale_factor=2, mode="bilinear")], axis=1)
        scores = F.softmax(net.head(F.adaptive_avg_pool2d(F.leaky_relu(up), 1).flatten(1)))
        return scores, scores.argmax(-1), F.sigmoid(up)

    def transformer(net, ids):
        positions = paddle.arange(paddle.shape(ids)[1]).astype("int64")
        h = net.encoder(net.words(ids) + net.places(positions))
        return h[:, 0], h.mean(axis=1), paddle.topk(h[:, -1], 2)[1]

    def recurrent(net, x):
        h, (last, _) = net.lstm(x)
        return net.gru(h)[0][:, -1], last

    def detection(net, x):
        centre, size = paddle.split(F.sigmoid(net.boxes(x)), 2, axis=-1)
        boxes = paddle.concat([centre - size / 2, centre + size / 2], axis=-1).clip(0, 1)
        scores, order = paddle.topk(F.silu(x).max(-1), 3)
        picked = paddle.take_along_axis(boxes, order.unsqueeze(-1).tile([1, 1, 4]), 1)
        kept = paddle.where(scores > 0.8, scores, paddle.zeros_like(scores))
        return picked, paddle.stack([kept, scores.cumsum(1)], -1), paddle.nonzero(x > 1.5)

    class Indexing(nn.Layer):
        def forward(self, x):
            y = x + 1
            y[:, 1] = 2.0
            y[0, 1:3] = x[1, :2]
            rows = paddle.to_tensor([2, 0])
            padded = paddle.nn.functional.pad(x.unsqueeze([1, 2]), [1, 0, 0, 2]).transpose([0, 1, 3, 2]).squeeze(1)
            return y, x[:, ::2], x[rows], paddle.tril(x), padded, (x > 0).sum(1), x.reshape([-1, 2]).expand([2, -1, -1])

    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, activation="gelu"), 2)
    return {
        "conv": (
            Net(
                convolutional, conv=nn.Conv2D(3, 4, 3, padding=1), norm=nn.BatchNorm2D(4), head=nn.Linear(8, 5),
                depthwise=nn.Conv2D(4, 4, 3, padding=1, groups=4), up=nn.Conv2DTranspose(4, 4, 2, stride=2),
            ),
            [floats(2, 3, 8, 12)], [[None, 3, None, None]],
        ),
        "transformer": (
            Net(transformer, words=nn.Embedding(20, 8), places=nn.Embedding(10, 8), encoder=encoder),
            [RNG.randint(20, size=(2, 5)).astype("int64")], [[None, None]],
        ),
        "lstm": (
            Net(recurrent, lstm=nn.LSTM(4, 3, 2, direction="bidirect"), gru=nn.GRU(6, 2)),
            [floats(2, 5, 4)], [[None, None, 4]],
        ),
        "control_flow": (Branching(), [floats(2, 3), np.array([3], "int64")], [[None, 3], [1]]),
        "control_flow_no_step": (Branching(), [-abs(floats(2, 3)), np.array([0], "int64")], [[None, 3], [1]]),
        "detection": (Net(detection, boxes=nn.Linear(6, 4)), [floats(2, 7, 6)], [[None, 7, 6]]),
        "indexing": (Indexing(), [floats(3, 4)], [[None, 4]]),
    }  # fmt: skip


def listed(outputs):
    return list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]


def keep(prefix, inputs, outputs):
    np.savez(prefix + "_inputs.npz", *inputs)
    np.savez(prefix + "_outputs.npz", *outputs)


def kept(path):
    with np.load(path) as archive:
        return [archive["arr_" + str(index)] for index in range(len(archive.files))]


def write_eager(prefix, layer, inputs, shapes):
    layer.eval()
    keep(prefix, inputs, [each.numpy() for each in listed(layer(*map(paddle.to_tensor, inputs)))])
    specs = [paddle.static.InputSpec(shape, str(inputs[n].dtype), "in" + str(n)) for n, shape in enumerate(shapes)]
    paddle.save(layer.state_dict(), prefix + ".pdparams")
    paddle.jit.save(layer, prefix, input_spec=specs)


def write_fluid(folder):
    from paddle import fluid

    main, startup, executor, pixels = (
        fluid.Program(),
        fluid.Program(),
        fluid.Executor(fluid.CPUPlace()),
        floats(2, 1, 8, 8),
    )
    with fluid.program_guard(main, startup):
        image = fluid.layers.data("image", [1, 8, 8])
        h = fluid.layers.batch_norm(fluid.nets.simple_img_conv_pool(image, 4, 3, 2, 2, act="relu"))
        scores = fluid.layers.fc(fluid.layers.dropout(h, 0.2), 3, act="softmax")
    executor.run(startup)
    fluid.io.save_inference_model(folder, ["image"], [scores], executor, main)
    keep(folder, [pixels], executor.run(main.clone(for_test=True), {"image": pixels}, [scores]))


def by_fluid(prefix, inputs):
    from paddle import fluid

    executor = fluid.Executor(fluid.CPUPlace())
    program, names, targets = fluid.io.load_inference_model(prefix, executor)
    return executor.run(program, {name: inputs[n] for n, name in enumerate(names)}, targets)


def by_executor(prefix, inputs):
    paddle.enable_static()
    try:
        executor = paddle.static.Executor(paddle.CPUPlace())
        names = {"model_filename": "__model__"} if os.path.isdir(prefix) else {}
        with paddle.static.scope_guard(paddle.static.Scope()):
            program, feeds, targets = paddle.static.load_inference_model(prefix, executor, **names)
            return executor.run(program, {name: inputs[n] for n, name in enumerate(feeds)}, targets)
    finally:
        paddle.disable_static()


def by_jit(prefix, inputs):
    layer = paddle.jit.load(prefix)
    layer.eval()
    return [each.numpy() for each in listed(layer(*map(paddle.to_tensor, inputs)))]


def by_predictor(prefix, inputs):
    from paddle import inference

    graph = prefix + (".json" if MAJOR >= 3 and os.path.exists(prefix + ".json") else ".pdmodel")
    config = inference.Config(graph, prefix + ".pdiparams")
    config.disable_mkldnn()  # With it, 3.3.1 crashes on its own exports.
    predictor = inference.create_predictor(config)
    for position, name in enumerate(sorted(predictor.get_input_names())):
        predictor.get_input_handle(name).copy_from_cpu(inputs[position])
    predictor.run()
    return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]


def by_state_dict(prefix, inputs):
    layer = eager_cases()[os.path.basename(prefix)][0]
    layer.set_state_dict(paddle.load(prefix + ".pdparams"))
    layer.eval()
    return [each.numpy() for each in listed(layer(*map(paddle.to_tensor, inputs)))]


def compare(reader, prefix):
    got, wanted = reader(prefix, kept(prefix + "_inputs.npz")), kept(prefix + "_outputs.npz")
    assert len(got) == len(wanted), "the number of outputs differs"
    for position, want in enumerate(wanted):
        found = np.asarray(got[position])
        assert (found.shape, found.dtype) == (want.shape, want.dtype), f"output {position}: {found.shape} {found.dtype}"
        np.testing.assert_allclose(found, want, rtol=1e-4, atol=1e-5, err_msg=f"output {position}")


def steps(action, folder):
    """The name, function and arguments of each thing to do."""
    if action == "write":
        for name, case in eager_cases().items() if MAJOR >= 2 else ():
            yield name, write_eager, (os.path.join(folder, name), *case)
        if hasattr(paddle, "fluid"):
            yield "fluid", write_fluid, (os.path.join(folder, "fluid"),)
        return
    for name in sorted(each[: -len("_inputs.npz")] for each in os.listdir(folder) if each.endswith("_inputs.npz")):
        prefix = os.path.join(folder, name)
        if name == "fluid":  # 3.x cannot run these through an executor.
            readers = [by_fluid] if hasattr(paddle, "fluid") else [by_executor] if MAJOR == 2 else []
        else:
            readers = [by_state_dict, by_executor, by_jit] if MAJOR >= 2 else []
            readers += [by_predictor] if readers and os.path.exists(prefix + ".pdiparams") else []
        for reader in readers:
            yield name + " " + reader.__name__, compare, (reader, prefix)


def main(action, folder, pattern="*"):
    warnings.filterwarnings("error", "Only .*pdmodel is written")
    failed = False
    for name, function, arguments in steps(action, folder):
        if fnmatch.fnmatch(name.split()[0], pattern):
            try:
                function(*arguments)
                print("PASS", action, name, flush=True)
            except Exception as error:
                traceback.print_exc()
                print("FAIL", action, name, type(error).__name__, " ".join(str(error).split())[-300:], flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
