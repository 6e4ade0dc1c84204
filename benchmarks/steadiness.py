"""What must stay in proportion: the import, larger batches, memory over many steps, and jobs that share the cores."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import workloads

WORKLOADS = str(Path(__file__).with_name("workloads.py"))


def start(*arguments):
    return subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True)


def figure(process, key="step_ms"):
    return json.loads(process.communicate()[0].splitlines()[-1])[key]


def import_seconds(module):
    before = time.perf_counter()
    start("-c", f"import {module}").communicate()
    return time.perf_counter() - before


def in_this_process(task, name):
    kind, model = name.split("-")
    if task == "tenfold":
        workloads.SHAPES[model] = (10 * workloads.SHAPES[model][0], *workloads.SHAPES[model][1:])
        return workloads.measure(workloads.KINDS[kind](model))
    step, peaks = workloads.KINDS[kind](model), []
    for count in (500, 10_000):
        for _ in range(count):
            step()
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    return {"growth_mb": peaks[1] - peaks[0]}


def main():
    rounds = [[import_seconds(module) for module in ("torch", "paddle")] for _ in range(7)]
    torch_alone, with_paddle = map(min, zip(*rounds, strict=True))
    print(f"import paddle takes {with_paddle - torch_alone:.2f} s more than import torch", flush=True)
    for name in ("static-lenet", "static-resnet18", "eager-encoder", "infer-resnet50"):
        rounds = [(figure(start(WORKLOADS, name)), figure(start(__file__, "tenfold", name))) for _ in range(2)]
        plain, tenfold = map(min, zip(*rounds, strict=True))
        print(f"{name}: ten times the batch takes {tenfold / plain:.1f} times as long", flush=True)
    for name in ("static-mlp", "eager-mlp"):
        print(f"{name}: 10,000 steps add {figure(start(__file__, 'long', name), 'growth_mb'):.1f} MB", flush=True)
    for name in ("static-mlp", "eager-lenet", "fluid-text", "infer-mobilenet"):
        alone = figure(start(WORKLOADS, name))
        shared = max(map(figure, [start(WORKLOADS, name), start(WORKLOADS, name)]))
        print(f"{name}: beside a second job it takes {shared / alone:.1f} times as long", flush=True)


if __name__ == "__main__":
    print(json.dumps(in_this_process(*sys.argv[1:]))) if sys.argv[1:] else main()
