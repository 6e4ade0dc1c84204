"""Data sets and samplers."""

from paddle.io.dataloader.batch_sampler import *
from paddle.io.dataloader.collate import *
from paddle.io.dataloader.dataset import *
from paddle.io.dataloader.sampler import *
from paddlewheel.data.workers import get_worker_info
