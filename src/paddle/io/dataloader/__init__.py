"""Data sets and samplers."""

from paddle._namespaces import submodules as _submodules
from paddle.io.dataloader.batch_sampler import *
from paddle.io.dataloader.collate import *
from paddle.io.dataloader.dataset import *
from paddle.io.dataloader.sampler import *
from paddlewheel.data.workers import get_worker_info

_submodules(__name__, "worker")
