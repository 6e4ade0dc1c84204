"""Export every case of tests/paddlewheel/ops/cases, and have real Paddle compute the same from the files.

    python tools/check_exports.py /envs/paddle-1.8.5/bin/python /envs/paddle-3.3.1/bin/python [-k PATTERN]

1.8 gets a `__model__`, 2.x the `.pdmodel`, and 3.x the `.json` if there is one. Each case is also tried with its
attributes as inputs, with its integers in the other width, and in other element types. A case that does not run counts
as "lacks" only if the release itself does not list one of its operators, says that it has no CPU kernel,
or leaves a secondary result empty. Optimizers and collectives belong to no export, and are left out.
"""

from __future__ import annotations

import argparse
import collections
import concurrent.futures
import contextlib
import dataclasses
import json
import re
import runpy
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from paddlewheel.cli import peer
from paddlewheel.core.errors import EnforceNotMet, Unimplemented
from paddlewheel.formats import for_paddle, program_desc
from paddlewheel.formats.pir import writing
from paddlewheel.ir import Program
from paddlewheel.schema import RANDOM
from paddlewheel.transforms.exporting.targets import FLUID, MODERN, PIR

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))
suite = SimpleNamespace(**runpy.run_path(str(TESTS / "paddlewheel/ops/test_every_op.py")))
STRUCTURE = {"data", "fetch", "if", "while"}  # PIR has these, but Python no function for them.
OTHER_WIDTH = {"int32": "int64", "int64": "int32"}


@dataclasses.dataclass
class Graph:
    name: str
    content: bytes
    types: set[str]


def retyped(case: Any, types: dict[str, str]) -> Any:
    def convert(array: np.ndarray) -> np.ndarray:
        if array.dtype.name not in types:
            return array
        found = (array.argsort(None).reshape(array.shape) if array.dtype.kind == "f" else array).astype(
            types[array.dtype.name]
        )
        vars(found).update(vars(array)) if hasattr(array, "lengths") else None
        return found

    changes = any(each.dtype.name in types for each in suite.flat(case.inputs))
    return dataclasses.replace(case, inputs=suite.mapped(convert, case.inputs)) if changes else None


def variants(name: str, case: Any) -> Iterator[tuple[str, Any]]:
    yield name, case
    if case.only or case.holds:
        return
    yield f"{name}/width", retyped(case, OTHER_WIDTH)
    if computed := suite.with_computed_attributes(case):
        yield f"{name}/computed", computed
        yield f"{name}/computed/width", retyped(computed, OTHER_WIDTH)
    home = suite.OPS[case.name].plain_kernel.__module__
    if name.endswith("-0") and re.search(r"\.(shape|slicing|gathering|search|reduction|arithmetic|scan)\b", home):
        for label in ("bool", "uint8", "int32"):
            yield f"{name}/{label}", retyped(case, {"float32": label})


def graph_for(program: Program, major: int) -> Graph:
    if major == 3:
        with contextlib.suppress(Unimplemented):
            content = writing.dumps(for_paddle.lowered(program, PIR))
            names = re.findall(r'\{"#":"1\.(\w+)","A"', content.decode())
            return Graph("model.json", content, {f"pd_op.{name}" for name in set(names) - STRUCTURE})
    target = FLUID if major == 1 else MODERN
    lowered = for_paddle.lowered(program, target)
    for_paddle.require_runnable(lowered, target=target)
    types = {each.type for each in lowered.all_operations()}
    if major > 1:
        return Graph("model.pdmodel", program_desc.dumps(lowered, program_desc.MODERN_VERSION), types)
    return Graph("__model__", program_desc.dumps(lowered, program_desc.FLUID_VERSION), types)


def with_our_signs(case: Any, found: list[np.ndarray], wanted: list[np.ndarray]) -> list[np.ndarray]:
    """A left singular vector and its right one may both be negated, and so may one without a partner."""
    (u, values, vh), count = found, found[1].shape[-1]
    left, right = np.sign((u * wanted[0]).sum(-2)), np.sign((vh * wanted[2]).sum(-1))
    right[..., :count] = left[..., :count]
    return [u * left[..., None, :], values, vh * right[..., None]]


def with_our_edges(case: Any, found: list[np.ndarray], wanted: list[np.ndarray]) -> list[np.ndarray]:
    """Any edges may be drawn that belong to their nodes, lead to the neighbours found, and are not repeated."""
    (row, starts, nodes), (neighbours, counts, edges) = (each.ravel() for each in case.inputs[:3]), found
    is_draw = (
        np.array_equal(np.searchsorted(starts, edges, "right") - 1, nodes.repeat(counts))
        and np.array_equal(row[edges], neighbours)
        and len(set(zip(np.arange(len(nodes)).repeat(counts), edges, strict=True))) == len(edges)
    )
    return [neighbours, counts, wanted[2] if is_draw else edges]


NOT_UNIQUE = {"svd": with_our_signs, "sample_neighbors": with_our_edges}


def compare(case: Any, found: list[np.ndarray], wanted: list[np.ndarray], major: int) -> tuple[str, str]:
    unfilled, is_drawn = [], (RANDOM in suite.OPS[case.name].effects and case.want is None) or case.name == "empty"
    if case.name in NOT_UNIQUE and [(a.shape, a.dtype) for a in found] == [(a.shape, a.dtype) for a in wanted]:
        found = NOT_UNIQUE[case.name](case, found, wanted)
    for index, (got, want) in enumerate(zip(found, wanted, strict=True)):
        if major == 1 and not want.size and (got.shape, got.dtype) == ((0,), "float64"):
            continue  # 1.8 fetches every empty tensor like this.
        if index and (got.shape, got.dtype) == ((0,), "float64"):
            unfilled.append(index)
            continue
        got = got.reshape(()) if major == 1 and (got.shape, want.shape) == ((1,), ()) else got
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return "FAILS", f"result {index} is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
        try:
            if case.holds or is_drawn:  # Paddle draws other numbers.
                assert index or not case.holds or case.holds(got), "its distribution is another"
            else:
                suite.assert_close(got, want, f"result {index}")
        except AssertionError as error:
            return "FAILS", str(error)
    return ("lacks", f"a value for the results {unfilled}") if unfilled else ("passes", "")


def verdict(case: Any, graph: Graph, folder: Path, wanted: Any, major: int, kernels: Any) -> tuple[str, str]:
    error = json.loads((folder / "result.json").read_text()).get("error")
    if error is None:
        status, message = compare(case, list(np.load(folder / "outputs.npz").values()), wanted, major)
    else:
        status, message = "FAILS", error.rpartition("Error Message Summary")[2]
    if status != "FAILS":
        return status, message
    # PIR has operations that Python has no function for, so there the release must also have failed to find one.
    is_decisive = graph.name != "model.json" or "op []" in message
    if is_decisive and (absent := graph.types - kernels.keys()):
        return "lacks", ", ".join(sorted(absent))
    idle = {each for each in graph.types if each.removeprefix("pd_op.") in message and not kernels.get(each)}
    if (idle and "kernel" in message.lower()) or re.search(
        "only supports GPU|for cpu kernel|CPU is not support", message
    ):
        return "lacks", f"a CPU kernel: {message}"
    if unknown := re.search(r"tensor.set\(\) supports .* but got (\w+)", message, re.DOTALL):
        return "lacks", f"the element type {unknown[1]}"
    if untranslated := re.search(r"Op (\w+) should have corresponding OpInfo", message):
        return "lacks", untranslated[1]
    return status, message


def prepare(pattern: str) -> Iterator[tuple[str, Any, Program, dict[str, np.ndarray], list[np.ndarray]]]:
    """Each variant that Paddlewheel computes, with its program, its feed and its results."""
    for number, plain in suite.NUMBERED.items():
        op = suite.OPS[plain.name]
        is_training = (op.writes and not op.results) or op.plain_kernel.__module__.endswith(".collective")
        if plain.only not in (None, "program") or is_training or not re.search(pattern, number):
            continue
        for name, case in variants(number, plain):
            try:
                program, feed = suite.exported(case, len(op.results) if op.writes else None) if case else (None, {})
                values = suite.run_loaded(program, feed) if program else None
            except (EnforceNotMet, RuntimeError, TypeError, ValueError, IndexError):
                if case is plain:
                    raise
                continue
            if values is not None:
                yield name, case, program, feed, [each.array for each in values]


def ask(python: Path, *arguments: Any) -> bytes:
    return subprocess.run([python, "-I", peer.__file__, *arguments], capture_output=True, check=True).stdout


def write_jobs(cases: list[Any], major: int, root: Path) -> tuple[dict[str, tuple[str, str]], list[Any]]:
    """The verdicts of the cases that are refused when saving, and a job for each other."""
    verdicts, jobs = {}, []
    for index, (name, case, program, feed, wanted) in enumerate(cases):
        try:
            graph = graph_for(program, major)
        except Unimplemented as error:
            verdicts[name] = "refused", str(error)
            continue
        (folder := root / str(index)).mkdir(parents=True)
        (folder / graph.name).write_bytes(graph.content)
        np.savez(folder / "inputs.npz", *feed.values())
        lods = {key: suite.lod_of(array) for key, array in feed.items()}
        (folder / "job.json").write_text(json.dumps({"graph": graph.name, "lods": lods}))
        jobs.append((name, case, graph, folder, wanted))
    (root / "list.json").write_text(json.dumps([str(job[3]) for job in jobs]))
    return verdicts, jobs


def check(pythons: list[Path], cases: list[Any]) -> dict[str, dict[str, tuple[str, str]]]:
    started, report = [], {}
    with tempfile.TemporaryDirectory() as name, concurrent.futures.ThreadPoolExecutor() as pool:
        answers = pool.map(lambda python: json.loads(ask(python, "--kernels").splitlines()[-1]), pythons)
        for index, (python, kernels) in enumerate(zip(pythons, answers, strict=True)):
            major, root = 3 if "pd_op.add" in kernels else 2 if "matmul_v2" in kernels else 1, Path(name, str(index))
            report[str(python)], jobs = write_jobs(cases, major, root)
            started.append((python, major, kernels, jobs, pool.submit(ask, python, "--each", root / "list.json")))
        for python, major, kernels, jobs, running in started:
            running.result()
            report[str(python)].update({job[0]: verdict(*job[1:], major, kernels) for job in jobs})
    return report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="+", type=Path)
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the cases whose names match")
    parser.add_argument("--report", type=Path, help="a JSON file for every verdict")
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        report = check(options.pythons, list(prepare(options.k)))
    for python, verdicts in report.items():
        for name, (status, reason) in sorted(verdicts.items()):
            if status != "passes":
                print(f"{status} {name}: {' '.join(reason.split())[:200]}")
        print(python, dict(collections.Counter(status for status, _ in verdicts.values())), flush=True)
    if options.report:
        options.report.write_text(json.dumps(report, indent=1))
    return any(status == "FAILS" for verdicts in report.values() for status, _ in verdicts.values())


if __name__ == "__main__":
    sys.exit(main())
