"""The engine behind Paddlewheel's `paddle` package: ops, programs, compiler, executor and file formats."""

__version__ = "0.1.0"
