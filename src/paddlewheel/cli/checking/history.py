"""When a project last changed, which bounds the release that it was written for."""

from __future__ import annotations

import datetime
import os
import subprocess
from pathlib import Path


def last_commit(root: Path) -> datetime.date | None:
    """None if the folder is no clone, or if git is not there to tell."""
    if not (root / ".git").exists():
        return None
    # This command runs nothing that the clone's settings name, and without a protocol it fetches nothing.
    command = ["git", "--git-dir", str(root / ".git"), "rev-list", "--max-count=1", "--timestamp", "HEAD", "--"]
    environment = {**os.environ, "GIT_ALLOW_PROTOCOL": ""}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, check=True, timeout=30)
        return datetime.datetime.fromtimestamp(int(done.stdout.split()[0]), datetime.UTC).date()
    except (OSError, subprocess.SubprocessError):
        return None
