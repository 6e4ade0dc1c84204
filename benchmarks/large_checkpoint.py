"""Save and load a large state dict with whichever `paddle` this interpreter has, and print time and extra memory.

python benchmarks/large_checkpoint.py [GIGABYTES]

Each step runs in a process of its own. Processor time leaves out the wait for the disk, and so the fsync. Linux only.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TENSORS = 32


def memory(field):
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024


def measure(step, path, size):
    import paddle

    paddle.save({"warm": paddle.ones([1])}, path + ".warm")
    paddle.load(path + ".warm")
    state = {str(n): paddle.full([size // TENSORS // 4], float(n)) for n in range(TENSORS if step == "save" else 0)}
    before, wall, processor = memory("VmRSS"), time.perf_counter(), time.process_time()
    state = paddle.save(state, path) if step == "save" else paddle.load(path)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    extra = (memory("VmHWM") - before) / size
    print(f"{step}: {wall:.2f} s, {processor:.2f} s of processor time, extra memory {extra:.2f} times the size")


if __name__ == "__main__":
    if len(sys.argv) == 4:
        measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    else:
        size = int(float(sys.argv[1] if sys.argv[1:] else 2) * 2**30)
        with tempfile.TemporaryDirectory() as folder:
            for step in ("save", "load"):
                subprocess.run([sys.executable, __file__, step, os.path.join(folder, "a"), str(size)], check=True)
