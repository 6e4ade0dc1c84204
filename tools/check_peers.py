"""Check that real Paddle reads our checkpoints and exported models and computes the same outputs, and we theirs.

python tools/check_peers.py PYTHON...

Each PYTHON is the interpreter of an environment with a real Paddle: 1.8.5, 2.6.2 or 3.3.1.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

MODELS = Path(__file__).with_name("peer_models.py")


def passes(python: str, action: str, folder: str, options: argparse.Namespace) -> bool:
    ours = ("PYTHONPATH", "PADDLEWHEEL_AS")
    environment = {key: value for key, value in os.environ.items() if python == sys.executable or key not in ours}
    done = subprocess.run(
        [python, str(MODELS), action, folder, options.only],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=None if options.verbose else subprocess.DEVNULL,
        text=True,
        check=False,
    )
    results = [line for line in done.stdout.splitlines() if line.startswith(("PASS ", "FAIL "))]
    for line in results:
        if options.verbose or line.startswith("FAIL"):
            print("   ", line)
    passed = sum(line.startswith("PASS") for line in results)
    ending = f", then exit status {done.returncode}" if done.returncode not in (0, 1) or not results else ""
    print(f"  {'we' if python == sys.executable else 'they'} {action}: {passed} of {len(results)}{ending}", flush=True)
    return done.returncode == 0 and bool(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peers", nargs="+", metavar="PYTHON")
    parser.add_argument("--only", default="*", help="a pattern for the names of the models")
    parser.add_argument("--verbose", action="store_true", help="show each result, and tracebacks")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as ours:
        outcomes = [passes(sys.executable, "write", ours, options)]
        for peer in options.peers:
            print(peer, flush=True)
            with tempfile.TemporaryDirectory() as theirs:
                outcomes.append(passes(peer, "read", ours, options))
                outcomes.append(passes(peer, "write", theirs, options))
                outcomes.append(passes(sys.executable, "read", theirs, options))
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
