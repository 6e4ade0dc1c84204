"""Reparameterizing weights, and working on all parameters at once."""

from paddle.nn.utils.reparameterizing import remove_weight_norm, spectral_norm, weight_norm
from paddle.nn.utils.whole import clip_grad_norm_, clip_grad_value_, parameters_to_vector, vector_to_parameters
