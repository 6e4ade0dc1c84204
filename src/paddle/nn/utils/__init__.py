"""Reparameterizing weights, and working on all parameters at once."""

from paddle._core.importer import lazy as _lazy
from paddle.nn.utils.clip_grad_norm_ import clip_grad_norm_
from paddle.nn.utils.clip_grad_value_ import clip_grad_value_
from paddle.nn.utils.reparameterizing import remove_weight_norm, spectral_norm, weight_norm
from paddle.nn.utils.transform_parameters import parameters_to_vector, vector_to_parameters

__getattr__ = _lazy(__name__, {})
