"""Draw networks by seed, and check that every way of running each one computes the same thing.

    PYTHONPATH=tests python -m agreement --seeds 0:2000
    PYTHONPATH=tests python -m agreement --seeds 17:18 --show

A seed also decides the release that answers, so each release gets a process. A path may refuse a network with
NotImplementedError. Any other error is a failure, as is a wrong number.
"""

import argparse
import collections
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

# Each seed's release and family of networks, in turn.
TURNS = [
    ("3.3", "layer"), ("1.8", "fluid"), ("2.6", "layer"), ("3.3", "fluid"),
    ("2.4", "layer"), ("2.4", "fluid"), ("1.8", "layer"), ("2.6", "fluid"),
]  # fmt: skip


def check_here(seeds: range, release: str, show: bool) -> bool:
    from agreement.comparing import verdicts  # It imports `paddle`, which the parent process has no need of.

    counts, failed, own = collections.defaultdict(collections.Counter), set(), 0
    for seed in seeds:
        answering, family = TURNS[seed % len(TURNS)]
        if answering != release:
            continue
        own += 1
        for path, verdict, details in verdicts(family, seed, show):
            counts[f"{family} {path}"][verdict] += 1
            if verdict in ("wrong", "raised"):
                failed.add(seed)
            if verdict in ("wrong", "raised") or (show and details):
                print(f"seed {seed}, {path}, {verdict}: {details}", flush=True)
    table = [f"  {path}: {dict(count)}" for path, count in sorted(counts.items())]
    print("\n".join([f"As {release}, {own - len(failed)} of {own} networks agree.", *table]), flush=True)
    return not failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", default="0:100", metavar="A:B", help="from A up to, but without, B")
    parser.add_argument("--show", action="store_true", help="print each network, and why a path refuses it")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes run at once")
    options = parser.parse_args()
    seeds = range(*map(int, options.seeds.split(":")))
    if release := os.environ.get("PADDLEWHEEL_AS"):
        return int(not check_here(seeds, release, options.show))

    def status(release: str) -> int:
        command = [sys.executable, "-m", "agreement", *sys.argv[1:]]
        return subprocess.run(command, env={**os.environ, "PADDLEWHEEL_AS": release}).returncode

    with ThreadPoolExecutor(options.jobs) as pool:
        return int(any(list(pool.map(status, sorted({TURNS[seed % len(TURNS)][0] for seed in seeds})))))


sys.exit(main())
