"""Whether automatic checkpoints are on and where they go, as the environment says."""

from __future__ import annotations

import os

from paddlewheel.checkpoint import filesystems
from paddlewheel.checkpoint.filesystems import FS
from paddlewheel.checkpoint.hdfs import HDFSClient
from paddlewheel.core.errors import InvalidArgument

CLUSTER = "PADDLE_EDL_AUTO_CHECKPOINT"
LOCATION = "PADDLEWHEEL_CHECKPOINT"


def _required(name: str, may_be_empty: bool = False) -> str:
    value = os.environ.get(name)
    if value is None or not (value or may_be_empty):
        raise InvalidArgument(f"PADDLE_RUNNING_ENV is {CLUSTER}, so the environment variable {name} must be set.")
    return value


def _count(name: str, default: int, least: int = 0) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or int(text) < least:
        raise InvalidArgument(f"The environment variable {name} must be an integer from {least} up, but is {text!r}.")
    return int(text)


class AutoCheckpointChecker:
    """Reads the environment once. `PADDLEWHEEL_CHECKPOINT` names a folder or URL, and wins over a cluster's."""

    def __init__(self) -> None:
        self.location = os.environ.get(LOCATION) or None
        self.run_env = os.environ.get("PADDLE_RUNNING_ENV")
        self.on_cluster = self.run_env == CLUSTER and self.location is None
        self.platform = self.job_id = self.hdfs_home = self.hdfs_name = self.hdfs_ugi = self.hdfs_checkpoint_path = ""
        if not self.valid():
            return
        self.ce_test = bool(_count("PADDLE_EDL_ONLY_FOR_CE_TEST", 0))
        if self.on_cluster:
            self.platform, self.job_id = _required("PADDLE_RUNNING_PLATFORM"), _required("PADDLE_JOB_ID")
            self.hdfs_home = _required("PADDLE_EDL_HDFS_HOME")
            self.hdfs_name = _required("PADDLE_EDL_HDFS_NAME", self.ce_test)
            self.hdfs_ugi = _required("PADDLE_EDL_HDFS_UGI", self.ce_test)
            self.hdfs_checkpoint_path = _required("PADDLE_EDL_HDFS_CHECKPOINT_PATH")
            _required("PADDLE_TRAINER_ID")
        self.trainer_id = _count("PADDLE_TRAINER_ID", _count("RANK", 0))
        self.fs_cache = os.environ.get("PADDLE_EDL_FS_CACHE") or None
        self.save_checkpoint_inter = _count("PADDLE_EDL_SAVE_CHECKPOINT_INTER", 900 if self.on_cluster else 0)
        within = f"{LOCATION}_WITHIN_EPOCH"
        self.within_epoch = _count(within, 0) if os.environ.get(within, "").strip() else None
        self.keep = _count(f"{LOCATION}_KEEP", 3, least=1)

    def valid(self) -> bool:
        """Whether checkpoints are on."""
        return self.on_cluster or self.location is not None

    def get_job_path(self) -> str:
        return self.location or f"{self.hdfs_checkpoint_path}/{self.job_id}"

    def get_range_checkpoint_path(self, name: str) -> str:
        return f"{self.get_job_path()}/range/{name}"

    def get_exe_checkpoint_path(self, name: str) -> str:
        return f"{self.get_job_path()}/exe/{name}"

    def storage(self) -> tuple[FS, str]:
        """The file system, and the job's folder on it."""
        if self.location is not None:
            return filesystems.at(self.location)
        if set(self.get_job_path()) & set("*?[]{}\\"):
            raise InvalidArgument(
                f"Hadoop would take {self.get_job_path()!r} for a pattern, and so reach other jobs' checkpoints.",
                hint="Choose a PADDLE_JOB_ID and a PADDLE_EDL_HDFS_CHECKPOINT_PATH without * ? [ ] { } and \\.",
            )
        settings = None if self.ce_test else {"fs.default.name": self.hdfs_name, "hadoop.job.ugi": self.hdfs_ugi}
        return HDFSClient(self.hdfs_home, settings), self.get_job_path()

    def __str__(self) -> str:
        return f"automatic checkpoints in {self.get_job_path()}" if self.valid() else "no automatic checkpoints"
