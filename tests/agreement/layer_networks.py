"""Random networks of `paddle.nn` layers, and the ways of running one. Eager mode is the reference."""

import random
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from agreement.drawing import Numbers, Results, chosen, imported, static_mode
from agreement.layer_templates import ANY, IMAGE, LOSS, OPTIMIZER, RARE, SEQUENCE

import paddle
from paddle import inference

STEPS, BATCH, WORDS, CLASSES = 3, 4, 11, 5
HEADER = "import paddle\nimport paddle.nn.functional as F\nfrom paddle import nn, optimizer as O, regularizer as R\n"


class Writer:
    """Writes a network's source step by step. It runs each step to learn its shape, and drops one that does not fit."""

    def __init__(self, seed: int) -> None:
        self.dice = dice = random.Random(seed)
        self.layout = dice.choice(["NCHW", "NCHW", "NHWC", "sequence", "sequence"])
        sizes, channels = [dice.randint(4, 9), dice.randint(4, 9)], dice.choice([1, 3, 4, 8])
        if dice.random() < 0.08:  # Large enough for the kernels and layouts that small inputs never get.
            sizes = [dice.randint(48, 80), dice.randint(48, 80)]
        layouts = {"NCHW": [channels, *sizes], "NHWC": [*sizes, channels], "sequence": [sizes[0], 2 * channels]}
        self.shape = [BATCH, *layouts[self.layout]]
        self.members: list[str] = []
        self.lines: list[str] = []
        self.values = ["x"]
        x, ids = paddle.ones(self.shape), paddle.ones(self.shape[:2], "int64")
        self.names: dict[str, Any] = {"self": paddle.nn.Layer(), "x": x, "ids": ids, "WORDS": WORDS}
        exec(HEADER, self.names)

    def step(self, template: str) -> None:
        dice, last, result = self.dice, self.values[-1], f"v{len(self.values)}"
        shape, members = list(self.names[last].shape), list[str]()
        channels = shape[1 if self.layout == "NCHW" else -1]

        def member(source: str) -> str:
            members.append(f"self.m{len(self.members) + len(members)} = {source}")
            return members[-1].partition(" ")[0]

        def weight() -> str:
            varying = dice.choice([[], [1], [len(shape) - 1], [dice.randrange(1, len(shape))], range(1, len(shape))])
            sizes = [size if axis in varying else 1 for axis, size in enumerate(shape)]
            return member(f"self.create_parameter({sizes[dice.randint(0, min(varying, default=len(shape) - 1)) :]})")

        fixed = {
            "A": last, "Y": result, "C": channels, "D": shape[-1], "K": dice.randrange(1, len(shape)),
            "B": dice.choice([each for each in self.values if list(self.names[each].shape) == shape]),
            "G": dice.choice([1, *(size for size in (1, 2, 4, channels) if channels % size == 0)]),
            "LAYOUT": repr(self.layout), **{name: f"{name.lower()}{len(self.values)}" for name in "LMQSTU"},
        }  # fmt: skip
        text = chosen(template, dice)
        fixed["V"] = member(f"self.create_parameter([{shape[-1]}])") if re.search(r"\bV\b", text) else ""
        text = re.sub(r"(?<![\w.])([A-Z]|LAYOUT)\b(?!\.[A-Z])", lambda m: str(fixed.get(m[1], m[1])), text)
        text = re.sub(r"\bW\b", lambda _: weight(), text)
        text = re.sub(r"\[\[(nn\..*?\))\]\]", lambda found: member(found[1]), text)
        try:
            exec("\n".join([*members, *text.split("; ")]), self.names)
        except Exception:
            return
        if 0 < np.prod(self.names[result].shape) <= 600_000:
            self.members += members
            self.lines += text.split("; ")
            self.values.append(result)

    def source(self) -> str:
        dice, own = self.dice, SEQUENCE if self.layout == "sequence" else IMAGE
        for _ in range(dice.randint(2, 8)):
            self.step(dice.choice(dice.choices([own, ANY, RARE], [50, 49, 1])[0]))
        outputs = [self.values[-1], *dice.sample(self.values[1:], dice.randint(0, min(2, len(self.values) - 1)))]
        width = self.names[outputs[0]].shape[1 if self.layout == "NCHW" else -1]
        axes = {"NCHW": [2, 3], "NHWC": [1, 2], "sequence": [1]}[self.layout]
        free = [axis for axis in range(len(self.shape)) if axis == 0 or axis in axes]
        shapes = [self.shape, [1, *self.shape[1:]], [size + 3 * (axis in free) for axis, size in enumerate(self.shape)]]
        open_axes = dice.choice([[], [0], free, free])
        spec = [-1 if axis in open_axes else size for axis, size in enumerate(self.shape)]
        optimizers = ", ".join(f"lambda parameters: {chosen(OPTIMIZER, dice)}" for _ in range(dice.choice([1, 1, 2])))
        members = [*self.members, f"self.head = nn.Linear({width}, {CLASSES})"]
        lines = [*self.lines, f"return [self.head({outputs[0]}.mean({axes})), {', '.join(outputs)}]"]
        return "\n".join([
            f"{HEADER}\nWORDS, SHAPES, SPEC = {WORDS}, {shapes}, {spec}\nOPTIMIZERS = [{optimizers}]\n\n",
            "class Net(nn.Layer):\n    def __init__(self):\n        super().__init__()",
            *(" " * 8 + line for line in members),
            "\n    def forward(self, x, ids):",
            *(" " * 8 + line for line in lines),
            "\n\ndef loss(scores, *others, label):",
            f"    return {chosen(LOSS, dice)} + sum((each + 0.5).sin().mean() for each in others)\n",
        ])  # fmt: skip


class Case:
    """One network, with its weights and inputs. `folder` has its source, and gets its exports."""

    def __init__(self, seed: int, folder: Path) -> None:
        self.seed, self.folder, self.source = seed, folder, Writer(seed).source()
        (folder / "network.py").write_text(self.source)
        self.module = imported(folder / "network.py")
        self.shapes, self.spec = self.module.SHAPES, self.module.SPEC
        self.numbers = Numbers(seed)
        self.idle: set[str] = set()  # Parameters that got no gradient in some eager step.

    def inputs(self, shape: list[int], step: int = 0) -> list[Any]:
        """Features, ids and labels."""
        draw = np.random.default_rng([self.seed, step, *shape])
        ids = draw.integers(0, WORDS, shape[:2])
        ids[1:2] = 0
        return [self.numbers.features(shape, step), ids, draw.integers(0, CLASSES, (shape[0], 1))]

    def fill(self, net: Any, put: Callable[[Any, Any], Any] = lambda tensor, value: tensor.set_value(value)) -> Any:
        for key, tensor in sorted(net.state_dict().items()):
            put(tensor, self.numbers.weight(key, list(tensor.shape)))
        return net

    def specs(self, shape: list[int]) -> list[Any]:
        return [paddle.static.InputSpec(shape, "float32", "x"), paddle.static.InputSpec(shape[:2], "int64", "ids")]

    def optimizers(self, tensors: dict[str, Any]) -> list[Any]:
        """They share out the parameters."""
        unique = list({id(each): each for _, each in sorted(tensors.items()) if not each.stop_gradient}.values())
        makers = self.module.OPTIMIZERS
        return [make(unique[index :: len(makers)]) for index, make in enumerate(makers)]

    def allows(self, shape: list[int]) -> bool:
        return all(want in (-1, size) for want, size in zip(self.spec, shape, strict=True))

    def training_shape(self, step: int) -> list[int]:
        """The last step has other sizes, where they are open."""
        other = self.shapes[-1]
        return other if step == STEPS - 1 and other[0] > 1 and self.allows(other) else self.shapes[0]

    def served(self, run: Callable[..., Any], any_size: bool = False) -> Results:
        """The outputs at each input shape that the network takes, and that the spec allows."""
        results = {}
        for shape in self.shapes:
            if any_size or self.allows(shape):
                for index, value in enumerate(run(*self.inputs(shape)[:2])):
                    results[f"output {index} at {shape}"] = np.array(value)
        return results

    def trained(self, net: Any, tensors: dict[str, Any], any_size: bool = False) -> Results:
        """Serve, then train for a few steps, with one weight replaced on the way."""
        net.eval()
        results = self.served(lambda *arrays: net(*map(paddle.to_tensor, arrays)), any_size)
        net.train()
        optimizers = self.optimizers(tensors)
        for step in range(STEPS):
            x, ids, label = map(paddle.to_tensor, self.inputs(self.training_shape(step), step))
            x.stop_gradient = False
            loss = self.module.loss(*net(x, ids), label=label)
            loss.backward()
            results[f"loss {step}"] = np.array(loss)
            self.idle.update(key for key, each in tensors.items() if not each.stop_gradient and each.grad is None)
            if step == 0:
                results["gradient of x"] = np.zeros(x.shape, "float32") if x.grad is None else np.array(x.grad)
            for optimizer in optimizers:
                optimizer.step()
                optimizer.clear_grad()
            if step == 0:
                tensors["head.weight"].set_value(
                    self.numbers.weight("head.weight", list(tensors["head.weight"].shape), 1)
                )
        return results | {f"trained {key}": np.array(each) for key, each in tensors.items()}

    def export(self, name: str = "model", net: Any = None, spec: list[int] | None = None) -> str:
        if not (self.folder / f"{name}.pdiparams").exists():
            paddle.jit.save(net or self.fill(self.module.Net()), str(self.folder / name), self.specs(spec or self.spec))
        return str(self.folder / name)

    def predicted(self, config: Any) -> Results:
        predictor = inference.create_predictor(config)

        def run(x: Any, ids: Any) -> list[Any]:
            for name in predictor.get_input_names():
                predictor.get_input_handle(name).copy_from_cpu({"x": x, "ids": ids}[name])
            predictor.run()
            return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]

        return self.served(run)


def eager(case: Case) -> Results:
    net = case.fill(case.module.Net())
    net.eval()
    try:
        net(*map(paddle.to_tensor, case.inputs(case.shapes[-1])[:2]))
    except Exception:  # Its weights fix the sizes of its input.
        case.shapes = case.shapes[:2]
    return case.trained(net, net.state_dict(), any_size=True)


def static(case: Case) -> Results:
    if "Through a view" in case.source:
        raise NotImplementedError("The variables of a program have no views.")
    with static_mode() as (main, startup):
        net, executor, scope = case.module.Net(), paddle.static.Executor(), paddle.static.global_scope()
        x, ids = (paddle.static.data(each.name, each.shape, each.dtype) for each in case.specs(case.spec))
        x.stop_gradient = False
        outputs = paddle.jit.to_static(net, full_graph=True)(x, ids)  # That turns `if` and `while` into operations.
        test, tensors = main.clone(for_test=True), net.state_dict()
        loss = case.module.loss(*outputs, label=paddle.static.data("label", [-1, 1], "int64"))
        (gradient,) = paddle.static.gradients(loss, x)
        # All gradients come first, as in eager mode. A second `minimize` would see the first one's update.
        for optimizer, pairs in [(each, each.backward(loss)) for each in case.optimizers(tensors)]:
            optimizer.apply_gradients(pairs)
        executor.run(startup)

        def put(variable: Any, value: Any) -> None:
            scope.find_var(variable.name).get_tensor().set(value, paddle.CPUPlace())

        case.fill(net, put)
        results = case.served(lambda x, ids: executor.run(test, {"x": x, "ids": ids}, outputs))
        for step in range(STEPS):
            feed = dict(zip(("x", "ids", "label"), case.inputs(case.training_shape(step), step), strict=True))
            results[f"loss {step}"], *rest = executor.run(main, feed, [loss, gradient] if step == 0 else [loss])
            if step == 0:
                results["gradient of x"] = rest[0]
                put(tensors["head.weight"], case.numbers.weight("head.weight", list(tensors["head.weight"].shape), 1))
        # As in Paddle, a program gives zeros to a parameter of a branch that was not taken, and so decays it.
        compared = {key: each for key, each in tensors.items() if key not in case.idle}
        return results | {f"trained {k}": np.array(scope.find_var(v.name).get_tensor()) for k, v in compared.items()}


def to_static(case: Case) -> Results:
    net = case.fill(case.module.Net())
    return case.trained(paddle.jit.to_static(net, case.specs(case.spec) if case.seed % 2 else None), net.state_dict())


def jit_load(case: Case) -> Results:
    net = case.fill(case.module.Net())
    loaded = paddle.jit.load(case.export("trainable", net))
    by_value = {each.numpy().tobytes(): each for each in loaded.state_dict().values()}  # Loading renames them.
    tensors = {key: by_value.get(each.numpy().tobytes(), each) for key, each in net.state_dict().items()}
    for key, each in net.state_dict().items():  # A file does not hold what ParamAttr says about training.
        tensors[key].optimize_attr, tensors[key].regularizer = each.optimize_attr, each.regularizer
    # An export leaves out a layer that no output needs, so its running statistics stand still.
    pruned = {f"trained {key}" for key, each in net.state_dict().items() if tensors[key] is each}
    return {key: value for key, value in case.trained(loaded, tensors).items() if key not in pruned}


def predictor(case: Case) -> Results:
    prefix = case.export()
    graphs = [prefix + ending for ending in (".json", ".pdmodel") if Path(prefix + ending).exists()]
    config = inference.Config(graphs[case.seed // 8 % len(graphs)], prefix + ".pdiparams")
    if case.seed % 5 == 4:  # As on a processor that has no kernels of ours.
        config.delete_pass("native_regions")
    return case.predicted(config)


def handover(case: Case) -> Results:
    config = inference.Config(case.export())
    config.enable_onnxruntime()
    return case.predicted(config)


def onnx(case: Case) -> Results:
    import onnxruntime

    paddle.onnx.export(case.fill(case.module.Net()), str(case.folder / "net"), case.specs(case.spec))
    onnxruntime.set_default_logger_severity(4)
    session = onnxruntime.InferenceSession(str(case.folder / "net.onnx"))
    return case.served(lambda x, ids: session.run(None, {"x": x, "ids": ids}))


REFERENCE, PATHS = eager, [static, to_static, jit_load, predictor, handover, onnx]
