"""Layers for recommendation, and recurrent networks built from plain ops."""

from paddle._core.fluid_calls import layer as _layer
from paddle.fluid.contrib.layers.bilateral import *
from paddle.fluid.contrib.layers.nn import *
from paddle.fluid.contrib.layers.rnn_impl import *
from paddle.fluid.layers.detection import multiclass_nms2
from paddle.static.nn import metric as _metric

ctr_metric_bundle = _layer(_metric.ctr_metric_bundle)
