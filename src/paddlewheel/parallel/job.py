"""This process's place in its job, as the launcher's environment variables describe it."""

from __future__ import annotations

import os


def rank() -> int:
    return int(os.environ.get("PADDLE_TRAINER_ID") or os.environ.get("RANK") or 0)


def world_size() -> int:
    return int(os.environ.get("PADDLE_TRAINERS_NUM") or os.environ.get("WORLD_SIZE") or 1)


def local_rank() -> int:
    return int(os.environ.get("PADDLE_LOCAL_RANK") or os.environ.get("LOCAL_RANK") or 0)
