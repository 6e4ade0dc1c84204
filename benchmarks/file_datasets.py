"""Time reading slot files, here and under real Paddle 1.8: `file_datasets.py --peer PYTHON`."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LINES, BATCH, FEATURES, ID_SLOTS = 40_000, 500, 13, 26


def write(path: Path) -> None:
    """Lines like those of a click log: dense features, slots of one to three ids, and a label."""
    draw = random.Random(0)
    with path.open("w") as file:
        for _ in range(LINES):
            slots = [[round(draw.random(), 6) for _ in range(FEATURES)]]
            slots += [[draw.randrange(1, 10**6) for _ in range(draw.randint(1, 3))] for _ in range(ID_SLOTS)]
            print(*(word for slot in [*slots, [draw.randrange(2)]] for word in (len(slot), *slot)), file=file)


def measure(path: str) -> dict:
    import paddle.fluid as fluid

    variables = [fluid.data("dense", [None, FEATURES])]
    variables += [fluid.data(f"ids{number}", [None, 1], "int64", lod_level=1) for number in range(ID_SLOTS)]
    variables += [fluid.data("label", [None, 1], "int64")]
    fluid.layers.mean(variables[0])
    executor = fluid.Executor(fluid.CPUPlace())

    def one_pass(kind: str) -> float:
        dataset = fluid.DatasetFactory().create_dataset(kind)
        dataset.set_use_var(variables)
        dataset.set_batch_size(BATCH)
        dataset.set_thread(1)
        dataset.set_filelist([path])
        before = time.process_time()
        if kind == "InMemoryDataset":
            dataset.load_into_memory()
            dataset.local_shuffle()
        executor.train_from_dataset(fluid.default_main_program(), dataset)
        return time.process_time() - before

    return {kind: min(one_pass(kind) for _ in range(3)) for kind in ("QueueDataset", "InMemoryDataset")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a Python that has real Paddle 1.8; without it, print this one's figures")
    parser.add_argument("--file", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.file:
        os.chdir(Path(options.file).parent)  # Paddle leaves files where it runs.
        print(json.dumps(measure(options.file)))
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "part")
        write(path)
        ours = measure(str(path))
        if options.peer is None:
            print(json.dumps(ours))
            return
        clean = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PADDLEWHEEL_AS")}
        command = [options.peer, __file__, "--file", str(path)]
        answer = subprocess.run(command, env=clean, check=True, stdout=subprocess.PIPE, text=True).stdout
    for name, theirs in json.loads(answer.splitlines()[-1]).items():
        print(f"{name:<16} ours {ours[name]:5.2f} CPU s   Paddle {theirs:5.2f}   ratio {ours[name] / theirs:.2f}")


if __name__ == "__main__":
    sys.exit(main())
