"""Losses over very many classes that look at only a few of them."""

from __future__ import annotations

import math

import torch
from torch.nn import functional

from paddlewheel.core import dtypes, randomness
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.loss.per_row import per_row, require_classes
from paddlewheel.schema import RANDOM, Legacy, Pir, Spec

SAMPLERS = ("uniform", "log_uniform", "custom_dist")


def _scores(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    """The product of each sample with each of its own rows of `weight`."""
    scores = torch.bmm(functional.embedding(rows, weight), x.unsqueeze(2)).squeeze(2)
    return scores if bias is None else scores + bias.reshape(-1)[rows]


def _log_uniform(classes: torch.Tensor, count: int) -> torch.Tensor:
    return torch.log1p(1 / (classes.double() + 1)) / math.log(count + 1)


@op(
    legacy=Legacy(
        "nce", out=["Cost", "SampleLogits", "SampleLabels"], ignored=["CustomDistAlias", "CustomDistAliasProbs"]
    ),
    effects=RANDOM,
)
def nce(
    input: torch.Tensor,
    label: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    sample_weight: torch.Tensor | None,
    custom_dist_probs: torch.Tensor | None,
    *,
    num_total_classes: int,
    num_neg_samples: int = 10,
    sampler: int = 0,
    seed: int = 0,
    custom_neg_classes: tuple[int, ...] = (),
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """`sampler` is an index into `SAMPLERS`."""
    require_classes(label, num_total_classes)
    label = label.reshape(len(input), -1).long()
    shape, generator = (len(input), num_neg_samples), randomness.generator(input.device, seed)
    if custom_neg_classes:
        noise = label.new_tensor(custom_neg_classes).expand(len(input), -1)
    elif custom_dist_probs is not None:
        noise = torch.multinomial(custom_dist_probs, math.prod(shape), True, generator=generator).reshape(shape)
    else:
        drawn = torch.rand(shape, generator=generator, dtype=torch.float64, device=input.device)
        drawn = (drawn * math.log(num_total_classes + 1)).expm1() if sampler else drawn * num_total_classes
        noise = drawn.long().clamp_(max=num_total_classes - 1)
    classes = torch.cat([label, noise], 1)
    if custom_dist_probs is not None:
        chance = custom_dist_probs[classes]
    else:
        chance = _log_uniform(classes, num_total_classes) if sampler else input.new_tensor(1 / num_total_classes)
    likelihood = torch.sigmoid(_scores(input, weight, bias, classes))
    expected = (chance * num_neg_samples).to(input.dtype)
    is_true = torch.arange(classes.shape[1], device=input.device) < label.shape[1]
    cost = -(torch.where(is_true, likelihood, expected) / (likelihood + expected)).log().sum(1, keepdim=True)
    return cost if sample_weight is None else cost * sample_weight.reshape(-1, 1), likelihood, classes


@nce.infer
def _(input: Spec, label: Spec, *others: Spec, num_neg_samples: int) -> tuple[Spec, Spec, Spec]:
    shape = (input.shape[0], (label.shape[1] if label.ndim > 1 else 1) + num_neg_samples)
    return per_row(input), input.shaped(shape), Spec(shape, dtypes.int64)


@op(
    legacy=Legacy("hierarchical_sigmoid", out=["Out", "PreOut"], unused=["W_Out"]),
    pir=Pir(operands="x label w bias path_table path_code", extra={"is_sparse": False}),
)
def hsigmoid_loss(
    x: torch.Tensor,
    w: torch.Tensor,
    label: torch.Tensor,
    path_table: torch.Tensor | None,
    path_code: torch.Tensor | None,
    bias: torch.Tensor | None,
    *,
    num_classes: int = 2,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Without a table the classes are the leaves of a complete binary tree, whose nodes are numbered as in a heap.

    As in Paddle, a path that is shorter than the longest adds log 2 for each step that it lacks.
    """
    if path_table is None or path_code is None:
        require_classes(label, num_classes)
        leaf = label.reshape(-1, 1).long() + num_classes
        steps = torch.arange((num_classes - 1).bit_length(), device=x.device)
        path_table, path_code = (leaf >> (steps + 1)) - 1, (leaf >> steps) & 1
    on_path = (path_table >= 0).cumprod(1)
    scores = _scores(x, w, bias, path_table.long() * on_path).clamp(-40, 40) * on_path
    costs = functional.softplus(scores, threshold=40)
    return (costs - scores * (path_code != 0)).sum(1, keepdim=True), costs


@hsigmoid_loss.infer
def _(x: Spec, w: Spec, label: Spec, path_table: Spec | None, *others: Spec, num_classes: int) -> tuple[Spec, Spec]:
    depth = (num_classes - 1).bit_length() if path_table is None else path_table.shape[1]
    return per_row(x), x.shaped((x.shape[0], depth))


@op(
    legacy=Legacy(
        "sample_logits",
        out=["Samples", "Probabilities", "SampledLogits", "SampledLabels"],
        unused=["LogitsDim", "LabelsDim"],
        idle={"uniq": True},
    ),
    effects=RANDOM,
)
def sample_logits(
    logits: torch.Tensor,
    labels: torch.Tensor,
    customized_samples: torch.Tensor | None,
    customized_probabilities: torch.Tensor | None,
    *,
    num_samples: int,
    use_customized_samples: bool = False,
    remove_accidental_hits: bool = True,
    seed: int = 0,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    """The logits of the true classes and of distinct log-uniform samples, less the log of their chance to be drawn."""
    rows, true = labels.shape
    if use_customized_samples and customized_samples is not None and customized_probabilities is not None:
        samples, chances = customized_samples.clone(), customized_probabilities.clone()
    else:
        noise, draws = _distinct(logits.shape[1], num_samples, randomness.generator(torch.device("cpu"), seed))
        samples = torch.cat([labels, labels.new_tensor(noise).expand(rows, -1)], 1)
        once = _log_uniform(samples, logits.shape[1])
        chances = (once * draws if draws == num_samples else -(draws * (-once).log1p()).expm1()).to(logits.dtype)
    picked = logits.gather(1, samples)
    if remove_accidental_hits:
        hits = (samples[:, true:, None] == samples[:, None, :true]).any(2)
        picked = picked - 1e20 * functional.pad(hits, (true, 0))
    return samples, chances, picked - chances.log(), torch.arange(true, device=labels.device).repeat(rows, 1)


def _distinct(count: int, wanted: int, generator: torch.Generator) -> tuple[list[int], int]:
    """That many different classes, and how many draws it took."""
    if wanted > count:
        raise InvalidArgument(f"{wanted} different classes cannot be drawn from {count}.")
    found: dict[int, None] = {}
    draws = 0
    while missing := wanted - len(found):
        drawn = torch.rand(missing, generator=generator, dtype=torch.float64) * math.log(count + 1)
        found.update(dict.fromkeys(drawn.expm1().long().clamp_(max=count - 1).tolist()))
        draws += missing
    return list(found), draws


@sample_logits.infer
def _(logits: Spec, labels: Spec, *others: Spec, num_samples: int) -> tuple[Spec, Spec, Spec, Spec]:
    shape = (logits.shape[0], labels.shape[1] + num_samples)
    return labels.shaped(shape), logits.shaped(shape), logits.shaped(shape), labels.typed(dtypes.int64)
