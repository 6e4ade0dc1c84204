"""Random `fluid` programs over images or sequences with a LoD. The reference is the program run without any pass."""

import contextlib
import itertools
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from agreement.drawing import Numbers, Results, chosen, imported, static_mode
from agreement.fluid_templates import ANY, IMAGE, LOSS, OPTIMIZER, POOL, SEQUENCE

import paddle
from paddle import fluid

STEPS, WORDS, CLASSES = 3, 11, 5
HEADER = f"""import paddle.fluid as fluid
from paddle.fluid import layers as L, optimizer as O

WORDS, CLASSES = {WORDS}, {CLASSES}
"""


def write(seed: int) -> str:
    """A program's source. Each step is built to learn its shape, and dropped if it does not fit."""
    dice = random.Random(seed)
    ragged, channels, large = dice.random() < 0.6, dice.choice([1, 3, 4, 8]), dice.random() < 0.08
    sizes = [] if ragged else [dice.randint(48, 80) if large else dice.randint(4, 9) for _ in range(2)]
    lines = [
        f"x = fluid.data('x', {[None, channels, *sizes]}, lod_level={ragged:d})",
        f"words = fluid.data('words', [None, 1], 'int64', lod_level={ragged:d})",
        "x.stop_gradient = False",
    ]
    values, names = ["x"], {}
    with static_mode():
        exec("\n".join([HEADER, *lines]), names)
        for _ in range(dice.randint(2, 7)):
            last, result, shape = values[-1], f"v{len(values)}", tuple(names[values[-1]].shape)
            fixed = {
                "A": last, "Y": result, "C": shape[1], "G": dice.choice([g for g in (1, 1, 2, 4) if shape[1] % g == 0]),
                "B": dice.choice([each for each in values if tuple(names[each].shape) == shape]),
                **{name: f"{name.lower()}{len(values)}" for name in "MRSTU"},
            }  # fmt: skip
            text = chosen(dice.choice(dice.choice([ANY, *[SEQUENCE if ragged else IMAGE] * 2])), dice)
            step = re.sub(r"(?<![\w.])[A-Z]\b", lambda m, fixed=fixed: str(fixed.get(m[0], m[0])), text).split("; ")
            if "reflect" in text and min(shape[2:]) < 3:  # There would be too little to reflect.
                continue
            with contextlib.suppress(ValueError):
                exec("\n".join(step), names)
                if 0 < min(names[result].shape[1:]) <= np.prod(names[result].shape[1:]) <= 150_000:
                    lines += step
                    values.append(result)
    summary = (
        f"L.sequence_pool({values[-1]}, {chosen(POOL, dice)})" if ragged else f"L.reduce_mean({values[-1]}, [2, 3])"
    )
    lines.append(f"return [L.fc({summary}, CLASSES), {values[-1]}, {dice.choice(values[1:] or values)} * 1.0]")
    return "\n".join([
        f"{HEADER}SHAPE, RAGGED, LONGEST = {[channels, *sizes]}, {ragged}, {60 if large else 7}\n\n\ndef network():",
        *(f"    {line}" for line in lines),
        "\n\ndef train(scores, *others):\n    label = fluid.data('label', [None, 1], 'int64')",
        f"    loss = L.mean({chosen(LOSS, dice)}) + L.sums([L.mean(L.sin(each + 0.5)) for each in others])",
        f"    {chosen(OPTIMIZER, dice)}.minimize(loss)\n    return loss\n",
    ])  # fmt: skip


class Case:
    """One program, with its weights and inputs. `folder` gets its source and its exports."""

    def __init__(self, seed: int, folder: Path) -> None:
        self.seed, self.folder, self.source, self.numbers = seed, folder, write(seed), Numbers(seed)
        (folder / "network.py").write_text(self.source)
        self.module = imported(folder / "network.py")

    def feed(self, batch: int, step: int = 0, only: int | None = None) -> dict[str, Any]:
        """A batch of images or of sequences, or just the one at the index `only`."""
        module, draw = self.module, np.random.default_rng([self.seed, batch, step])
        lengths = draw.integers(1, module.LONGEST + 1, batch).tolist() if module.RAGGED else [1] * batch
        starts = [0, *itertools.accumulate(lengths)]
        rows = {"x": self.numbers.features([starts[-1], *module.SHAPE], step)}
        rows["words"], label = draw.integers(0, WORDS, (starts[-1], 1)), draw.integers(0, CLASSES, (batch, 1))
        if only is not None:
            rows, lengths = (
                {name: each[starts[only] : starts[only + 1]] for name, each in rows.items()},
                [lengths[only]],
            )
        if module.RAGGED:
            rows = {name: fluid.create_lod_tensor(each, [lengths], fluid.CPUPlace()) for name, each in rows.items()}
        return {**rows, "label": label}

    def served(self, run: Callable[[dict[str, Any]], list[Any]]) -> Results:
        results = {}
        for batch in (4, 1, 6):
            for index, value in enumerate(run(self.feed(batch))):
                results[f"output {index} of {batch} samples"] = np.array(value)
                if hasattr(value, "lod") and index:
                    results[f"offsets {index} of {batch} samples"] = np.array(value.lod())
        return results

    @contextlib.contextmanager
    def built(self) -> Iterator[None]:
        """Build the programs for training and for evaluation, and fill the scope."""
        with static_mode() as (self.main, startup), fluid.unique_name.guard():
            self.outputs, self.executor = self.module.network(), fluid.Executor(fluid.CPUPlace())
            self.test = self.main.clone(for_test=True)
            self.loss = self.module.train(*self.outputs)
            self.executor.run(startup)
            for each in self.main.all_parameters():
                key = each.name + " variance" * (re.fullmatch(r"batch_norm_\d+\.w_2", each.name) is not None)
                self.held(each.name).set(self.numbers.weight(key, list(each.shape)), fluid.CPUPlace())
            yield

    def held(self, name: str) -> Any:
        return fluid.global_scope().find_var(name).get_tensor()

    def evaluated(self, program: Any) -> Results:
        names = [each.name for each in self.outputs]
        return self.served(lambda feed: self.executor.run(program, feed, names, return_numpy=False))

    def trained(self, prepare: Callable[[Any], Any]) -> Results:
        """Serve, then train for a few steps on batches of changing sizes. `prepare` gives each program as it is run."""
        with self.built():
            results, main = self.evaluated(prepare(self.test)), prepare(self.main)
            for step in range(STEPS):
                wanted = [self.loss.name, *["x@GRAD"] * (step == 0)]
                found = self.executor.run(main, self.feed(4 + step, step), wanted, return_numpy=False)
                results |= {f"{name} at step {step}": np.array(each) for name, each in zip(wanted, found, strict=True)}
            return results | {
                f"trained {each.name}": np.array(self.held(each.name)) for each in self.main.all_parameters()
            }

    def export(self) -> str:
        if not (self.folder / "model").exists():
            with self.built():
                fluid.io.save_inference_model(str(self.folder / "model"), ["x", "words"], self.outputs, self.executor)
        return str(self.folder / "model")


def plain(case: Case) -> Results:
    def without_passes(program: Any) -> Any:
        strategy = fluid.BuildStrategy()
        passes = strategy._finalize_strategy_and_create_passes()
        while passes.all_passes():
            passes.remove_pass(0)
        return fluid.CompiledProgram(program, strategy)

    return case.trained(without_passes)


def optimized(case: Case) -> Results:
    return case.trained(lambda program: program)


def parsed(case: Case) -> Results:
    return case.trained(lambda program: fluid.Program.parse_from_string(program.desc.serialize_to_string()))


def one_by_one(case: Case) -> Results:
    """In evaluation, no sample's result depends on the others in its batch."""
    with case.built():
        feeds = (case.feed(4, only=index) for index in range(4))
        runs = [case.executor.run(case.test, feed, case.outputs, return_numpy=False) for feed in feeds]
    columns = zip(*runs, strict=True)
    return {f"output {i} of 4 samples": np.concatenate([*map(np.array, each)]) for i, each in enumerate(columns)}


def loaded(case: Case) -> Results:
    folder, executor = case.export(), fluid.Executor(fluid.CPUPlace())
    with static_mode():
        program, names, targets = fluid.io.load_inference_model(folder, executor)
        return case.served(lambda feed: executor.run(program, {n: feed[n] for n in names}, targets, return_numpy=False))


def predictor(case: Case) -> Results:
    server = paddle.inference.create_predictor(paddle.inference.Config(case.export()))

    def run(feed: dict[str, Any]) -> list[Any]:
        for name in server.get_input_names():
            server.get_input_handle(name).copy_from_cpu(np.array(feed[name]))
            if case.module.RAGGED:
                server.get_input_handle(name).set_lod(feed[name].lod())
        server.run()
        return [server.get_output_handle(name).copy_to_cpu() for name in server.get_output_names()]

    return case.served(run)


REFERENCE, PATHS = plain, [optimized, parsed, one_by_one, loaded, predictor]
