"""File systems for checkpoints."""

from paddlewheel.checkpoint.filesystems import (
    FS,
    ExecuteError,
    FSFileExistsError,
    FSFileNotExistsError,
    FSShellCmdAborted,
    FSTimeOut,
    LocalFS,
)
from paddlewheel.checkpoint.hdfs import HDFSClient

__all__ = [
    "FS", "ExecuteError", "FSFileExistsError", "FSFileNotExistsError", "FSShellCmdAborted", "FSTimeOut", "HDFSClient",
    "LocalFS",
]  # fmt: skip
