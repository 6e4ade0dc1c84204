"""`paddlewheel bench`."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import paddlewheel
from paddlewheel.backend import process
from paddlewheel.core import places
from paddlewheel.formats.model import Model, read_model_files, write_model
from paddlewheel.runtime import comparing, sampling
from paddlewheel.runtime.predictor import CompiledModel
from paddlewheel.values.convert import from_numpy, to_numpy
from paddlewheel.values.nested import map_tensors, split_lod

_WARM_UP = 3


def _figures(name: str, seconds: list[float], batch: int) -> dict[str, Any]:
    median = statistics.median(seconds)
    slow = float(np.percentile(seconds, 90))
    return {"name": name, "median_ms": median * 1000, "p90_ms": slow * 1000, "samples_per_second": batch / median}


def _time(server: CompiledModel, feeds: dict[str, Any], runs: int) -> list[float]:
    """Copying in and out counts, as it does for a peer."""
    seconds = []
    for _ in range(_WARM_UP + runs):
        start = time.perf_counter()
        for output in server.run({name: map_tensors(lambda data: data.clone(), each) for name, each in feeds.items()}):
            map_tensors(to_numpy, output)
        seconds.append(time.perf_counter() - start)
    return seconds[_WARM_UP:]


def _peer(python: str, model: Model, feeds: dict[str, Any], want: list[Any], runs: int, batch: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_model(model, folder / "model", [model.format])
        np.savez(folder / "inputs.npz", *(to_numpy(split_lod(value)[0]) for value in feeds.values()))
        job = {
            "graph": f"model.{model.format}",
            "lods": {key: split_lod(value)[1] for key, value in feeds.items()},
            "threads": process.thread_count(),
            "runs": _WARM_UP + runs,
        }
        (folder / "job.json").write_text(json.dumps(job))
        command = [python, "-I", str(Path(__file__).with_name("peer.py")), name]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            last = done.stderr.strip().splitlines()[-3:]
            return {"name": python, "error": " ".join([f"exit status {done.returncode}:", *last])}
        result = json.loads((folder / "result.json").read_text())
        with np.load(folder / "outputs.npz") as outputs:
            difference = comparing.difference(list(map(from_numpy, outputs.values())), want, model.program).size
    return {**_figures(result["name"], result["seconds"][_WARM_UP:], batch), "difference": difference}


def _row(figures: dict[str, Any], ours: dict[str, Any]) -> str:
    if "error" in figures:
        return f"{figures['name']} failed with {figures['error']}"
    text = "{name:<20}{median_ms:>10.2f}{p90_ms:>10.2f}{samples_per_second:>12.1f}".format(**figures)
    if figures is ours:
        return text
    ratio = figures["median_ms"] / ours["median_ms"]
    return f"{text}   {ratio:.2f} times as long; outputs differ by {figures['difference']:.1e}"


def main(options: argparse.Namespace) -> int:
    if options.threads:
        process.set_thread_count(options.threads)
    model = read_model_files(options.model, options.params)
    server = CompiledModel(model, places.CPUPlace())
    feeds = sampling.sample_inputs(server, dict(options.shape))
    shapes = {name: list(split_lod(value)[0].shape) for name, value in feeds.items()}
    batch = next((shape[0] for shape in shapes.values() if shape), 1)
    ours = _figures(f"Paddlewheel {paddlewheel.__version__}", _time(server, feeds, options.runs), batch)
    rows = [ours, *(_peer(each, model, feeds, server.run(feeds), options.runs, batch) for each in options.peer)]
    profile, runs = server.profile(), min(options.runs, 5)
    for _ in range(runs):
        server.run(feeds)
    if options.json:
        kernels = {name: seconds * 1000 / runs for name, seconds in profile.seconds.items()}
        print(json.dumps({"inputs": shapes, "threads": process.thread_count(), "results": rows, "kernel_ms": kernels}))
    else:
        print(f"Inputs {shapes}; CPU threads: {process.thread_count()}; runs: {options.runs}\n")
        print(
            f"{'':<20}{'median ms':>10}{'p90 ms':>10}{'samples/s':>12}", *(_row(each, ours) for each in rows), sep="\n"
        )
        print(f"\n{profile.table(runs)}")
    return 2 if any("error" in each for each in rows) else 0
