"""The check of `paddlewheel convert`: the result, run here and on real Paddle, against the model that it came from."""

from __future__ import annotations

import argparse
import collections
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paddlewheel.core import places
from paddlewheel.core.errors import EnforceNotMet, InvalidArgument
from paddlewheel.formats import editing
from paddlewheel.formats.model import Model
from paddlewheel.runtime import comparing, sampling
from paddlewheel.runtime.predictor import CompiledModel, Server
from paddlewheel.runtime.sampling import Sample, Shapes
from paddlewheel.values.convert import from_numpy, to_numpy
from paddlewheel.values.nested import TensorArray, split_lod

_TOLERANCES = {None: comparing.TOLERANCE, "float16": 0.05, "bfloat16": 0.2}
_READERS = "Paddle 1.8 reads --to fluid, 2.x --to pdmodel, and 3.x --to json or pdmodel."


def _server(model: Model) -> Server:
    return CompiledModel(model, places.CPUPlace(), ())


def _declared(model: Model) -> dict[str, list[int]]:
    return {name: list(model.program.global_block().var(name).shape) for name in model.feed_names}


def _fits(shape: Sequence[int], declared: Sequence[int]) -> bool:
    return len(shape) == len(declared) and all(
        wanted in (-1, size) for size, wanted in zip(shape, declared, strict=True)
    )


def _rounds(shapes: Iterable[tuple[str, list[int]]]) -> list[dict[str, list[int]]]:
    """The first shape that is given for each input, then the second, and so on."""
    by_name = collections.defaultdict(list)
    for name, shape in shapes:
        by_name[name].append(shape)
    count = max(map(len, by_name.values()), default=1)
    return [{name: each[min(index, len(each) - 1)] for name, each in by_name.items()} for index in range(count)]


class Check:
    """`part` is the `original` as it was cut, and `edited` is that with the other edits. A failure raises."""

    def __init__(self, original: Model, part: Model, edited: Model, options: argparse.Namespace) -> None:
        self.verdicts: list[str] = []
        self._tolerance, self._is_chosen = options.tolerance or _TOLERANCES[options.weights], bool(options.tolerance)
        self._kind = (
            "given" if options.inputs and not options.shape else "given and random" if options.inputs else "random"
        )
        self._reference, self._declared = _server(part), _declared(edited)
        files = {path: sampling.read_arrays(path) for path in options.inputs}
        inner = [name for name in part.feed_names if name not in original.feed_names]
        named = {*dict(options.shape), *dict(options.set_shape)}.union(*files.values())
        if inner and named.isdisjoint(inner):  # The values at a cut come from the layers before it.
            whole = editing.cut(original, (), [*part.fetch_names, *inner])
            self._samples = [self._past_cut(each, whole) for each in self._drawn(_server(whole), files, options)]
        else:
            self._samples = list(self._drawn(self._reference, files, options))
        for sample in self._samples:
            for name, shape in sample.shapes.items():
                if name in dict(options.set_shape) and not _fits(shape, self._declared[name]):
                    raise InvalidArgument(
                        f"The input {name!r} is set to {self._declared[name]}, but the check's is {shape}."
                    )
        self._require_open(_declared(part), dict(options.set_shape))

    def _drawn(self, server: Server, files: dict[str, Any], options: argparse.Namespace) -> Iterator[Sample]:
        for path, arrays in files.items():
            yield sampling.given_sample(server, arrays, path)
        declared = {name: shape for name, shape in self._declared.items() if name in dict(options.set_shape)}
        for shapes in _rounds(options.shape) if options.shape or not files else ():
            try:
                yield from sampling.samples(server, declared | shapes)
            except sampling.NoSample as error:
                raise InvalidArgument(f"{error} Use --shape, or give real inputs with --inputs.") from None

    def _past_cut(self, sample: Sample, whole: Model) -> Sample:
        values = sample.feeds | dict(zip(whole.fetch_names, sample.outputs, strict=True))
        inputs, outputs = self._reference.input_names, self._reference.output_names
        return Sample({name: values[name] for name in inputs}, [values[name] for name in outputs])

    def _require_open(self, before: Shapes, after: Shapes) -> None:
        """An export bakes known sizes into its operators, so a size that is merely declared open may not be."""
        for name, shape in after.items():
            for axis, (old, new) in enumerate(zip(before[name], shape, strict=True)):
                if old in (-1, new):
                    continue
                sample = next((each for each in self._samples if each.shapes[name][axis] != old), None)
                if sample is None:
                    raise InvalidArgument(
                        f"The model ran only with {old} on axis {axis} of {name!r}, so that size may be built into it.",
                        hint="Give another size with --shape or --inputs, or export the layer with None for that size.",
                    )
                if not axis:
                    self._require_batches(sample, old, name)

    def _require_batches(self, sample: Sample, old: int, name: str) -> None:
        """An output with a row for each example has to keep that. A reshape to the old batch size would merge them."""
        batch, reference = sample.shapes[name][0], self._reference
        for output, value in zip(reference.output_names, sample.outputs, strict=True):
            if reference.variables[output].spec.shape[:1] == (old,) and not isinstance(value, TensorArray):
                shape = list(split_lod(value)[0].shape)
                if shape[:1] != [batch] and (len(shape) > 1 or old > 1):
                    raise InvalidArgument(
                        f"The batch size {old} is built in: a batch of {batch} gives {output!r} the shape {shape}.",
                        hint="Export the layer with None for that size.",
                    )

    def _judge(self, results: Iterable[Sequence[Any]], who: str, tolerance: float) -> str:
        gap = sampling.require_outputs(zip(results, self._samples, strict=True), self._reference, tolerance, who)
        if tolerance > 1:
            return "It draws random numbers, so only the shapes of its outputs were compared."
        text = f"Its outputs differ from the original's by {gap.size:.1e} at most."
        if gap.rows:
            text += f" As sets, {gap.rows - gap.unpaired} of {gap.rows} detections agree"
            text += "; the others lie at a cut-off." if gap.unpaired else "."
        return text

    def _results(self, server: Server) -> Iterator[list[Any]]:
        for sample in self._samples:
            try:
                yield server.run(sample.feeds)
            except EnforceNotMet as error:
                raise InvalidArgument(f"The converted model fails for inputs {sample.shapes}. {error}") from None

    def run(self, server: Server) -> None:
        tolerance = self._tolerance if self._is_chosen else max(self._tolerance, server.tolerance)
        verdict = self._judge(self._results(server), "The converted model", tolerance)
        shapes = [", ".join(f"{name} {shape}" for name, shape in each.shapes.items()) for each in self._samples]
        self.verdicts += [f"Checked on {self._kind} inputs: {'; '.join(shapes)}.", verdict]
        for position, name in enumerate(self._reference.output_names):
            if tolerance < 1 and all(_is_blank(each.outputs[position], tolerance) for each in self._samples):
                self.verdicts.append(f"{name!r} was always empty or near 0, which shows little. Try other --inputs.")

    def run_on_peer(self, python: str, graph: Path) -> None:
        """`graph` lies in a folder that holds just the model."""
        with tempfile.TemporaryDirectory() as root:
            folders = [Path(root, str(index)) for index in range(len(self._samples))]
            for folder, sample in zip(folders, self._samples, strict=True):
                shutil.copytree(graph.parent, folder, copy_function=_link)
                parts = {name: split_lod(value) for name, value in sample.feeds.items()}
                np.savez(folder / "inputs.npz", *(to_numpy(data) for data, _ in parts.values()))
                job = {"graph": graph.name, "lods": {name: lod for name, (_, lod) in parts.items()}}
                (folder / "job.json").write_text(json.dumps(job))
            (jobs := Path(root, "jobs.json")).write_text(json.dumps(list(map(str, folders))))
            command = [python, "-I", str(Path(__file__).with_name("peer.py")), "--each", str(jobs)]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if done.returncode:
                last = " ".join(done.stderr.strip().splitlines()[-1:])
                raise InvalidArgument(f"{python} could not run Paddle: exit status {done.returncode}. {last}")
            results = [_outputs_in(folder, python) for folder in folders]
        self.verdicts.append(f"{python} runs it. {self._judge(results, f'On {python}, the model', self._tolerance)}")


def _link(source: str, target: str) -> None:
    Path(target).hardlink_to(source)


def _is_blank(value: Any, tolerance: float) -> bool:
    items = value if isinstance(value, TensorArray) else [value]
    return all((split_lod(each)[0].double().abs() <= tolerance).all() for each in items)


def _outputs_in(folder: Path, python: str) -> list[Any]:
    if error := json.loads((folder / "result.json").read_text()).get("error"):
        lines = [line.strip() for line in error.splitlines() if line.strip(" -")]
        raise InvalidArgument(f"{python} does not run the converted model: {' '.join(lines[-4:])}", hint=_READERS)
    with np.load(folder / "outputs.npz") as outputs:
        return list(map(from_numpy, outputs.values()))
