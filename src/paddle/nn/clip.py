"""Limits on gradients. Pass one to an optimizer as `grad_clip`, or call it on pairs of parameter and gradient."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from paddle._core import dialect
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import mode
from paddlewheel.ir import Block, Program, Role, Variable
from paddlewheel.ir.variable import GRAD
from paddlewheel.ops.creation import copies
from paddlewheel.ops.optimizers import gradients
from paddlewheel.values.tensor import Parameter, Tensor

Pairs = list[tuple[Any, Any]]


class ClipGradBase:
    """A subclass defines `_clipped`, or Paddle's `_dygraph_clip` and `_static_clip`."""

    def __call__(self, params_grads: Pairs) -> Pairs:
        if params_grads and isinstance(params_grads[0][0], Variable):
            with params_grads[0][0].block.program.role(Role.Optimize):
                return self._static_clip(params_grads)
        return self._dygraph_clip(params_grads)

    def _clip_pairs(self, params_grads: Pairs) -> Pairs:
        pairs = [pair for pair in params_grads if pair[1] is not None]
        chosen = [index for index, (param, _) in enumerate(pairs) if self._applies_to(param)]
        if chosen:
            for index, grad in zip(chosen, self._clipped([pairs[index] for index in chosen]), strict=True):
                pairs[index] = pairs[index][0], grad
        return pairs

    _dygraph_clip = _static_clip = _clip_pairs

    def _applies_to(self, param: Tensor) -> bool:
        return getattr(param, "need_clip", True)

    def _clipped(self, pairs: Pairs) -> list[Tensor]:
        raise NotImplementedError(f"{type(self).__name__} does not say how to clip.")


def _bounds(max: float, min: float | None) -> tuple[float, float]:
    if min is None and max <= 0:
        raise InvalidArgument(f"Without `min`, `max` must be positive, but it is {max}.")
    return float(max), float(-max if min is None else min)


class ClipGradByValue(ClipGradBase):
    """Keep each element between `min`, by default `-max`, and `max`."""

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max, self.min = _bounds(max, min)

    def __str__(self) -> str:
        return f"Clip Gradient By Value, min = {self.min:f}, max={self.max:f}"

    def _clipped(self, pairs: Pairs) -> list[Tensor]:
        return [grad.clip(self.min, self.max) for _, grad in pairs]


class ClipGradByNorm(ClipGradBase):
    """Scale each gradient on its own, so that its L2 norm is at most `clip_norm`."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = float(clip_norm)

    def __str__(self) -> str:
        return f"Gradient Clip By Norm, clip_norm={self.clip_norm:f}"

    def _clipped(self, pairs: Pairs) -> list[Tensor]:
        return [clip_by_norm(grad, self.clip_norm) for _, grad in pairs]


class ClipGradByGlobalNorm(ClipGradBase):
    """Scale all gradients by one factor, so that their joint L2 norm is at most `clip_norm`.

    `auto_skip_clip` is a hint: on a CPU, gradients within the limit are never multiplied.
    Since release 3, eager gradients are scaled in place.
    """

    _in_place = True

    def __init__(self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False) -> None:
        self.clip_norm, self.group_name, self.auto_skip_clip = float(clip_norm), group_name, auto_skip_clip

    def __str__(self) -> str:
        return f"Gradient Clip By GlobalNorm, global_norm={self.clip_norm:f}"

    def _squares(self, pairs: Pairs) -> Tensor:
        return gradients.sum_of_squares([grad for _, grad in pairs])

    def _clipped(self, pairs: Pairs) -> list[Tensor]:
        grads = [grad for _, grad in pairs]
        clipped = gradients.limit_joint_norm(grads, self._squares(pairs), max_norm=self.clip_norm)
        if self._in_place and isinstance(grads[0], Variable):
            if not dialect.of(clipped[0]).began_in_fluid:  # Since 2.0, a fetched gradient is the clipped one.
                return [copies.assign(new, out=grad) for new, grad in zip(clipped, grads, strict=True)]
        elif self._in_place and dialect.current.clips_in_place:
            gradients.copy_into_(grads, clipped)  # Not scaled where they lie, since two may share their memory.
            return grads
        return clipped


GradientClipBase, GradientClipByValue = ClipGradBase, ClipGradByValue
GradientClipByNorm, GradientClipByGlobalNorm = ClipGradByNorm, ClipGradByGlobalNorm


def clip_by_norm(x: Tensor, max_norm: float, name: str | None = None) -> Tensor:
    """Scale `x` down, if need be, so that its L2 norm is at most `max_norm`."""
    if not isinstance(max_norm, int | float):
        raise WrongType(f"`max_norm` must be a number, but got {max_norm!r}.")
    return gradients.clip_by_norm(x, max_norm=max_norm, name=name)


def _squared_l2_norm(x: Tensor) -> Tensor:
    return gradients.squared_l2_norm(x)


def set_gradient_clip(
    clip: ClipGradBase, param_list: Sequence[Parameter | str] | None = None, program: Program | None = None
) -> None:
    """Have a later `minimize` clip these parameters, or all, unless its optimizer has a `grad_clip`."""
    if not isinstance(clip, ClipGradBase):
        raise WrongType(f"`clip` must be a gradient clip such as GradientClipByGlobalNorm, but got {clip!r}.")
    block = (program or mode.main_program()).global_block()
    for given in block.all_parameters() if param_list is None else param_list:
        param = block.var(given) if isinstance(given, str) else given
        if not isinstance(param, Parameter):
            raise WrongType(f"`param_list` takes parameters or their names, but got {given!r}.")
        param.gradient_clip_attr = clip


def append_gradient_clip_ops(param_grads: Iterable[tuple[Any, Any]]) -> Pairs:
    """Apply the clips that `set_gradient_clip` chose. Global norms with one `group_name` are taken together."""
    groups: dict[Any, tuple[ClipGradBase | None, Pairs]] = {}
    order = []
    for param, grad in param_grads:
        if grad is not None:
            clip = getattr(param, "gradient_clip_attr", None)
            first, pairs = groups.setdefault(getattr(clip, "group_name", clip), (clip, []))
            if getattr(first, "clip_norm", None) != getattr(clip, "clip_norm", None):
                raise InvalidArgument(f"The clips of one group must have one norm, but there are {first} and {clip}.")
            pairs.append((param, grad))
            order.append(param)
    clipped = {id(p): g for clip, pairs in groups.values() for p, g in (pairs if clip is None else clip(pairs))}
    return [(param, clipped[id(param)]) for param in order]


class ErrorClipByValue:
    """As the `error_clip` of a program's variable, bounds its gradient before that flows further back."""

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max, self.min = _bounds(max, min)


def error_clip_callback(block: Block, context: Mapping[str, Any]) -> None:
    """The callback for `append_backward` that carries out each variable's `error_clip`."""
    operation = context["__current_op_desc__"]
    for name in operation.writes():
        clip = getattr(block.find(name.removesuffix(GRAD)), "error_clip", None) if name.endswith(GRAD) else None
        if clip is not None:
            with block.program.role(Role.Backward):
                position = block.operations.index(operation) + 1
                block._insert_op(position, "clip", {"X": name}, {"Out": name}, {"min": clip.min, "max": clip.max})
