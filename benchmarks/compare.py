"""Time the workloads here, on real Paddle and on the other engines, and write the table and the chart.

    python benchmarks/compare.py --peer PYTHON [--peer PYTHON ...] [--only GLOB] [--no-others] [--write]

Each peer is an interpreter with a Paddle release. It is tried on one thread and on all, with and without oneDNN, and
its best time counts. Our runs alternate with theirs, always with default settings, so that a busy spell hurts both.
"""

import argparse
import fnmatch
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

from workloads import NAMES, THREADS

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "performance.md"
ALL_CORES = {"OMP_NUM_THREADS": str(THREADS), "FLAGS_paddle_num_threads": str(THREADS)}
PEER_SETTINGS = [ALL_CORES, {**ALL_CORES, "FLAGS_use_mkldnn": "1"}, {"OMP_NUM_THREADS": "1"}]
ENGINES = {"torch": "PyTorch", "compiled": "`torch.compile`", "ort": "ONNX Runtime", "openvino": "OpenVINO"}
RIVALS = {"static": ("torch", "compiled"), "eager": ("torch",), "infer": ("ort", "openvino")}
# Billions of floating-point operations in the matrix products of a forward pass. A training step has three times that.
GIGAFLOPS = {"mlp": 0.0178, "resnet18": 4.74, "encoder": 6.98, "lstm": 1.26, "resnet50": 8.18}
HEADER = "Workload | Ours, ms | Paddle, ms | Speed-up | Share of matmul rate | First call, ms | Peak MB"


def run(python, script, name, settings=None):
    inherited = {key: value for key, value in os.environ.items() if python == sys.executable or key != "PYTHONPATH"}
    command = [python, str(HERE / script), name]
    done = subprocess.run(command, env={**inherited, **(settings or {})}, capture_output=True, text=True)
    lines = [line for line in done.stdout.splitlines() if line.startswith("{")]
    return json.loads(lines[-1]) if lines else None


def fastest(results):
    return min(filter(None, results), key=lambda result: result["step_ms"], default=None)


def measure(name, peers, others):
    """Our best result, the best of any peer, and the best of each engine that a user could switch to."""
    kind, model = name.split("-")
    ours, theirs, rivals = [], [], {engine: [] for engine in RIVALS.get(kind, ()) if others and model != "ops"}
    for settings in PEER_SETTINGS:
        ours.append(run(sys.executable, "workloads.py", name))
        theirs += [run(python, "workloads.py", name, settings) for python in peers]
        for engine, results in rivals.items():
            results.append(run(sys.executable, "reference.py", f"{engine}-{model}", {"ORT_DISABLE_TELEMETRY": "1"}))
    ours, theirs = fastest(ours), fastest(theirs)
    if not ours:
        sys.exit(f"{name} does not run here")
    if theirs and abs(ours["value"] - theirs["value"]) > 0.02 * abs(theirs["value"]):
        sys.exit(f"{name} computes {ours['value']:.5g} here and {theirs['value']:.5g} on Paddle")
    return ours, theirs, {engine: fastest(results) for engine, results in rivals.items() if any(results)}


def row(name, ours, theirs, peak_rate):
    kind, model = name.split("-")
    work = GIGAFLOPS.get(model, 0) * (1 if kind == "infer" else 3)
    cells = [
        name,
        f"{ours['step_ms']:.2f}",
        theirs and f"{theirs['step_ms']:.2f}",
        theirs and f"{theirs['step_ms'] / ours['step_ms']:.2f}",
        work and f"{work / ours['step_ms'] * 1e3 / peak_rate:.0%}",
        *(" / ".join(f"{each[key]:.0f}" for each in (ours, theirs) if each) for key in ("first_ms", "peak_mb")),
    ]
    return f"| {' | '.join(cell or '' for cell in cells)} |"


def table_head(header):
    return [f"| {header} |", "|---" + "|--:" * header.count("|") + "|"]


def against_engines(ratios):
    """`ratios` has, for each workload, how many times as fast we are as each engine."""
    rows = {name: found for name, found in ratios.items() if found}
    for kind in RIVALS:
        group = [found for name, found in ratios.items() if name.startswith(kind) and found]
        engines = [engine for engine in ENGINES if group and all(engine in found for found in group)]
        if engines:
            rows[f"{kind}, geometric mean"] = {e: statistics.geometric_mean(each[e] for each in group) for e in engines}
    lines = table_head(" | ".join(["Our speed-up over", *ENGINES.values()]))
    for name, found in rows.items():
        lines.append(f"| {name} | " + " | ".join(f"{found[e]:.2f}" if e in found else "" for e in ENGINES) + " |")
    return ["", *lines] if rows else []


def draw(speedups, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 0.28 * len(speedups) + 0.9), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(speedups), list(speedups.values()), color="#2b6cb0"), fmt="%.1f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Times as fast as the fastest Paddle release that runs the workload")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", action="append", default=[], metavar="PYTHON")
    parser.add_argument("--only", default="*", metavar="GLOB", help="workloads to run")
    parser.add_argument("--others", action=argparse.BooleanOptionalAction, default=True, help="time other engines too")
    parser.add_argument("--write", action="store_true", help="replace the table and the chart in the docs")
    options = parser.parse_args()

    peak_rate, results, speedups, ratios = 0, {}, {}, {}
    for name in fnmatch.filter(NAMES, options.only):
        peak_rate = max(peak_rate, run(sys.executable, "reference.py", "sgemm")["gflops"])
        ours, theirs, rivals = measure(name, options.peer, options.others)
        results[name] = ours, theirs
        print(row(name, ours, theirs, peak_rate), file=sys.stderr)
        ratios[name] = {engine: result["step_ms"] / ours["step_ms"] for engine, result in rivals.items()}
        if theirs:
            speedups[name] = theirs["step_ms"] / ours["step_ms"]
    kinds = {name.split("-")[0]: fnmatch.filter(speedups, name.split("-")[0] + "-*") for name in speedups}
    means = [f"{kind} {statistics.geometric_mean(map(speedups.get, names)):.2f}" for kind, names in kinds.items()]
    lines = [
        *table_head(HEADER),
        *(row(name, *found, peak_rate) for name, found in results.items()),
        "",
        f"Geometric mean speed-ups: {', '.join(means) or 'none'}. The matmul rate was {peak_rate:.0f} GFLOP/s.",
    ]
    print(*lines, *against_engines(ratios), sep="\n")
    if options.write:
        table = "\n".join(["<!-- table -->", *lines, *against_engines(ratios), "<!-- end of table -->"])
        page = re.sub(r"(?s)<!-- table -->.*<!-- end of table -->", lambda _: table, PAGE.read_text(encoding="utf-8"))
        PAGE.write_text(page, encoding="utf-8")
        draw(speedups, PAGE.with_name("speed.png"))


if __name__ == "__main__":
    main()
