"""Measures of a model's quality that add up over batches."""

from paddle.metric.metrics import *
