"""What the launcher starts for each rank: it sets Paddle's variables, opens the rank's log, and becomes the script.

python -m paddlewheel.parallel.worker LOG_FOLDER COMMAND...
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping


def paddle_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Paddle's description of a rank, from PyTorch's. Endpoints only name ranks: nothing listens at them."""
    rank, size, local = environment["RANK"], environment["WORLD_SIZE"], environment["LOCAL_RANK"]
    host, per_node = environment["MASTER_ADDR"], environment["LOCAL_WORLD_SIZE"]
    endpoints = [f"{host}:{6170 + each}" for each in range(int(size))]
    variables = {
        **dict.fromkeys(("PADDLE_TRAINER_ID", "PADDLE_GLOBAL_RANK"), rank),
        **dict.fromkeys(("PADDLE_TRAINERS_NUM", "PADDLE_GLOBAL_SIZE"), size),
        **dict.fromkeys(("PADDLE_LOCAL_RANK", "PADDLE_RANK_IN_NODE"), local),
        "PADDLE_LOCAL_SIZE": per_node,
        "PADDLE_NNODES": environment.get("GROUP_WORLD_SIZE", "1"),
        "PADDLE_MASTER": f"{host}:{environment['MASTER_PORT']}",
        "PADDLE_CURRENT_ENDPOINT": endpoints[int(rank)],
        "PADDLE_TRAINER_ENDPOINTS": ",".join(endpoints),
    }
    if devices := environment.get("PADDLEWHEEL_DEVICES"):
        variables["FLAGS_selected_gpus"] = devices.split(",")[int(local)]
    return variables


def log_file(folder: str, local_rank: object) -> str:
    return os.path.join(folder, f"workerlog.{local_rank}")


if __name__ == "__main__":
    folder, *command = sys.argv[1:]
    os.environ.update(paddle_variables(os.environ), PADDLE_LOG_DIR=folder)
    with open(log_file(folder, os.environ["LOCAL_RANK"]), "ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.execvp(command[0], command)
