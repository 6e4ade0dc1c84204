"""Quantizing a network, while it trains (`QAT`) or afterwards (`PTQ`)."""

from paddle.quantization import observers, quanters
from paddle.quantization.base_observer import BaseObserver
from paddle.quantization.base_quanter import BaseQuanter
from paddle.quantization.config import QuantConfig
from paddle.quantization.factory import quanter
from paddle.quantization.imperative import ImperativeQuantAware
from paddle.quantization.imperative_ptq import *
from paddle.quantization.quantize import PTQ, QAT, ObserveWrapper
