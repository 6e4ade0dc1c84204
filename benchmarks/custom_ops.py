"""Time building and calling a custom operator, here and under real Paddle: `custom_ops.py --peer PYTHON`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "examples" / "custom_op" / "softsign.cc"


def measure(folder: str) -> dict[str, float]:
    import paddle
    from paddle.utils.cpp_extension import load

    # Only the forward operator: the example's gradient calls built-in operations that not every release exports.
    text = SOURCE.read_text()
    source = Path(folder, "softsign.cc")
    source.write_text(text[: text.index("// Built-in")] + text[text.index("PD_BUILD_OP") : text.index("PD_BUILD_GRAD")])
    before = sum(os.times()[2:4])
    softsign = load("timed_ops", [str(source)], build_directory=folder).my_softsign
    build = sum(os.times()[2:4]) - before
    x = paddle.ones([8])
    call = min(timeit.repeat(lambda: softsign(x), timer=time.process_time, number=1000, repeat=20)) * 1e3
    return {"build (CPU s)": build, "call (us)": call}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a Python that has real Paddle; without it, print this one's figures")
    peer = parser.parse_args().peer
    with tempfile.TemporaryDirectory() as folder:
        ours = measure(folder)
    if peer is None:
        print(json.dumps(ours))
        return
    clean = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PADDLEWHEEL_AS")}
    answer = subprocess.run([peer, __file__], env=clean, check=True, stdout=subprocess.PIPE, text=True).stdout
    for name, theirs in json.loads(answer.splitlines()[-1]).items():
        print(f"{name:<16}ours {ours[name]:7.1f}   Paddle {theirs:7.1f}   ratio {ours[name] / theirs:.2f}")


if __name__ == "__main__":
    sys.exit(main())
