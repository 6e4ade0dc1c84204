"""Data sets, samplers, and the loader that turns them into batches of tensors."""

from paddle.io.dataloader import *
from paddle.io.reader import DataLoader
