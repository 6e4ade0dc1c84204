"""Ops in the forms that our own training kernels have. For other inputs, each still runs on PyTorch's.

The gradients of layer norm and attention need only their inputs. Cross entropy keeps no logarithms. A dense layer in a
loop has its weight in panels.
"""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.backend import blas
from paddlewheel.compiler import glue
from paddlewheel.native import cross_entropy as own_loss, panels, team
from paddlewheel.ops.linalg.matmul import fc
from paddlewheel.ops.loss import cross_entropy as losses
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import attention as attention_ops, normalization
from paddlewheel.schema import Op

Gradients = tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]

_LEAST_ELEMENTS = 1 << 16
_LEAST_CLASSES = 32


def _layer_norm(x: torch.Tensor, scale: Any, bias: Any, *, epsilon: float, begin_norm_axis: int) -> torch.Tensor:
    return normalization.layer_norm.kernel(x, scale, bias, epsilon=epsilon, begin_norm_axis=begin_norm_axis)


def _attention(query: torch.Tensor, key: Any, value: Any, mask: Any, *, scale: float) -> torch.Tensor:
    return attention_ops.attention.kernel(query, key, value, mask, scale=scale)


layer_norm, attention = Op(_layer_norm, name="layer_norm"), Op(_attention, name="attention")


@layer_norm.gradient
def _(x: Any, scale: Any, bias: Any, out_grad: Any, *, epsilon: float, begin_norm_axis: int, wanted: Any) -> Gradients:
    plain: Any = normalization.layer_norm
    _, saved = plain.saving_kernel(x, scale, bias, epsilon=epsilon, begin_norm_axis=begin_norm_axis)
    return plain.gradient_rule(scale.shape, bias.shape, saved, out_grad, wanted=wanted)  # type: ignore[no-any-return]


@attention.gradient
def _(query: Any, key: Any, value: Any, mask: Any, out_grad: Any, *, scale: float, wanted: Any) -> Gradients:
    with torch.enable_grad():
        leaves = [each.detach().requires_grad_() for each in (query, key, value)]
        out = attention.kernel(*leaves, mask, scale=scale)
    return tuple(glue.replay.kernel([out], leaves, [out_grad], wanted=wanted[:3], again=False))


def _is_worthwhile(x: torch.Tensor) -> bool:
    return x.numel() >= _LEAST_ELEMENTS and team.takes(x)


def _traced_loss(logits: torch.Tensor, label: torch.Tensor, *, ignore_index: int, axis: int) -> tuple[Any, Any]:
    found = own_loss.exponentials(logits) if _is_worthwhile(logits) and logits.shape[-1] >= _LEAST_CLASSES else None
    if found is None:
        logs = summation.log_softmax(logits, axis)
        return losses.negated_pick(logs, label, axis, ignore_index), logs
    (grown, peaks, totals), label = found, losses.label_indices(logits, label, axis)
    counted = label != ignore_index
    loss = torch.where(counted, losses.negated_pick(logits, label, axis, ignore_index) + peaks + totals.log(), 0)
    return loss, (grown, totals, label * counted, counted)


def _cross_entropy(logits: torch.Tensor, label: torch.Tensor, *, ignore_index: int, axis: int) -> torch.Tensor:
    """With hard labels along the last axis, and without the probabilities."""
    return losses.negated_pick(summation.log_softmax(logits, axis), label, axis, ignore_index)


cross_entropy = Op(_cross_entropy, name="cross_entropy_with_softmax")
cross_entropy.saving(_traced_loss)


@cross_entropy.gradient
def _(label: torch.Tensor, saved: Any, out_grad: torch.Tensor, *, ignore_index: int, axis: int) -> torch.Tensor:
    if isinstance(saved, torch.Tensor):
        return losses.logits_gradient(label, saved, out_grad, ignore_index=ignore_index, axis=axis)
    grown, totals, indices, counted = saved
    weight = torch.where(counted, out_grad, 0)
    return (grown * (weight / totals)).scatter_add_(-1, indices, -weight)


def _panels_of(weight: torch.Tensor, *, turned: bool) -> torch.Tensor | None:
    found = panels.pack(weight.t() if turned else weight) if weight.ndim == 2 and team.takes(weight) else None
    return None if found is None else found[0]


def _dense(x: torch.Tensor, weight: torch.Tensor, bias: Any, saved: Any, *, row_axes: int) -> torch.Tensor:
    """`saved` is the weight's panels, which only our own kernel reads."""
    return fc.kernel(x, weight, bias, row_axes=row_axes)


def _dense_back(x_shape: torch.Size, weight: torch.Tensor, saved: Any, out_grad: torch.Tensor) -> torch.Tensor:
    return blas.product(out_grad.reshape(-1, weight.shape[1]), weight.t()).view(x_shape)


panels_of = Op(_panels_of, name="panels_of", differentiable=False)
dense, dense_back = Op(_dense, name="fc"), Op(_dense_back, name="fc_grad")
