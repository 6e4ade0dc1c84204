"""Structured sparsity: pruning at least `n` of every `m` neighbouring weights, and keeping them zero in training."""

from __future__ import annotations

import enum
import itertools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

import paddle
from paddle import nn
from paddle._core import dialect
from paddle._core.initializer import Constant
from paddle._core.parameters import new_state
from paddle.optimizer.optimizer import Pairs
from paddle.optimizer.wrappers import Wrapper
from paddlewheel.core.errors import PreconditionNotMet, WrongType
from paddlewheel.dispatch import beside, mode
from paddlewheel.dispatch.mode import updating
from paddlewheel.ir import Operation, Program, Variable
from paddlewheel.runtime.scope import global_scope
from paddlewheel.values.convert import Array
from paddlewheel.values.tensor import Tensor

__all__ = [
    "add_supported_layer", "calculate_density", "decorate", "prune_model", "reset_excluded_layers",
    "set_excluded_layers",
]  # fmt: skip


class MaskAlgo(enum.Enum):
    MASK_1D = "get_mask_1d"
    MASK_2D_GREEDY = "get_mask_2d_greedy"
    MASK_2D_BEST = "get_mask_2d_best"


class CheckMethod(enum.Enum):
    CHECK_1D = "check_mask_1d"
    CHECK_2D = "check_mask_2d"

    @staticmethod
    def get_checking_method(mask_algo: MaskAlgo) -> CheckMethod:
        """The check that masks of this kind pass."""
        return CheckMethod.CHECK_1D if mask_algo is MaskAlgo.MASK_1D else CheckMethod.CHECK_2D


def calculate_density(x: Any) -> float:
    """The share of elements that are not zero."""
    return float(np.mean(np.asarray(x) != 0))


def _tiles(mat: Array, height: int, width: int) -> Array:
    """Magnitudes as [tile row, tile column, height, width], padded with zeros."""
    padded = np.pad(np.abs(mat), [(0, -mat.shape[0] % height), (0, -mat.shape[1] % width)])
    return padded.reshape(-1, height, padded.shape[1] // width, width).swapaxes(1, 2)


def _untiled(kept: Array, mat: Array) -> Array:
    return kept.swapaxes(1, 2).reshape(kept.shape[0] * kept.shape[2], -1)[: len(mat), : mat.shape[1]].astype(float)


def check_mask_1d(mat: Array, n: int, m: int) -> bool:
    """Whether each run of `m` in a row has at least `n` zeros."""
    return bool(((_tiles(np.atleast_2d(mat), 1, m) == 0).sum(-1) >= n).all())


def check_mask_2d(mat: Array, n: int, m: int) -> bool:
    """Whether each row and column of each square of `m` has at least `n` zeros."""
    return check_mask_1d(mat, n, m) and check_mask_1d(mat.T, n, m)


def get_mask_1d(mat: Array, n: int, m: int) -> Array:
    """Drop the `n` smallest of each run of `m`."""
    return _untiled(_tiles(mat, 1, m).argsort(-1, kind="stable").argsort(-1) >= n, mat).astype(mat.dtype)


def get_mask_2d_greedy(mat: Array, n: int, m: int) -> Array:
    """In each square, keep the largest elements whose row and column still have room."""
    tiles = _tiles(mat, m, m)
    flat = tiles.reshape(-1, m * m)
    kept, each = np.zeros((len(flat), m, m), bool), np.arange(len(flat))
    for row, column in zip(*np.divmod(flat.argsort(-1, kind="stable").T[::-1], m), strict=True):
        kept[each, row, column] = np.maximum(kept[each, row].sum(-1), kept[each, :, column].sum(-1)) < m - n
    return _untiled(kept.reshape(tiles.shape), mat)


def get_mask_2d_best(mat: Array, n: int, m: int) -> Array:
    """In each square, take the allowed pattern that keeps the most."""
    rows = [row for row in itertools.product((0, 1), repeat=m) if sum(row) == m - n]
    patterns = np.array([square for square in itertools.product(rows, repeat=m) if (np.sum(square, 0) == m - n).all()])
    return _untiled(patterns[np.einsum("abij,pij->abp", _tiles(mat, m, m), patterns).argmax(-1)], mat)


def _as_rows(tensor: Array) -> Array:
    """A view whose last axis is the one along which runs are taken."""
    return tensor.swapaxes(2, 3) if tensor.ndim == 4 else tensor


def create_mask(tensor: Array, func_name: MaskAlgo = MaskAlgo.MASK_1D, n: int = 2, m: int = 4) -> Array:
    """A mask for an array of up to 4 axes."""
    rows = _as_rows(tensor)
    mask = globals()[func_name.value](rows.reshape(-1, rows.shape[-1]), n, m)
    return _as_rows(mask.reshape(rows.shape)).astype(tensor.dtype)


def check_sparsity(tensor: Array, func_name: CheckMethod = CheckMethod.CHECK_1D, n: int = 2, m: int = 4) -> bool:
    """Whether an array of up to 4 axes has the pattern."""
    rows = _as_rows(tensor)
    return globals()[func_name.value](rows.reshape(-1, rows.shape[-1]), n, m)


def _prune(weight: Array, m: int, n: int, func_name: MaskAlgo, name: str) -> tuple[Array, Array]:
    """Runs are taken over the inputs, and a weight with fewer than `m` stays whole."""
    mask = np.ones_like(weight) if weight.shape[weight.ndim == 4] < m else create_mask(weight.T, func_name, n, m).T
    return weight * mask, mask


_pruners: dict[Any, Callable[..., tuple[Array, Array]]] = {nn.Linear: _prune, nn.Conv2D: _prune}
_PRUNED_OPS = frozenset(["mul", "matmul", "matmul_v2", "conv2d", "depthwise_conv2d"])
_excluded: weakref.WeakKeyDictionary[Program, set[str]] = weakref.WeakKeyDictionary()
_masks: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


def add_supported_layer(layer: Any, pruning_func: Callable[..., tuple[Array, Array]] | None = None) -> None:
    """Also prune a class of layers, given as such, by an instance, or by how its generated names start."""
    _pruners[type(layer) if isinstance(layer, nn.Layer) else layer] = pruning_func or _prune


def set_excluded_layers(param_names: list[str], main_program: Any = None) -> None:
    """Leave whole the parameters whose names hold one of these. Layers follow the default program's list."""
    _excluded.setdefault(main_program or mode.main_program(), set()).update(param_names)


def reset_excluded_layers(main_program: Any = None) -> None:
    """Forget `set_excluded_layers`, for this program or for all."""
    for program in list(_excluded) if main_program is None else [main_program]:
        _excluded.pop(program, None)


def _pruner(layer: nn.Layer) -> Any:
    keys = (*type(layer).__mro__, layer.full_name().rpartition("_")[0])
    return next((_pruners[key] for key in keys if key in _pruners), None)


def _is_eligible(weight: Tensor) -> bool:
    return weight.ndim > 1 and not any(part in weight.name for part in _excluded.get(beside.program_of(weight), ()))


class ASPHelper:
    """What is known about the parameters of a program."""

    @staticmethod
    def _pruner(program: Program, name: str) -> Any:
        """A program has no layers, so a weight is known by how its name starts, or by the ops that read it."""
        named = _pruners.get(name.partition(".")[0].rpartition("_")[0])
        reads = (each.type for each in program.all_operations() if name in (*each.input("Y"), *each.input("Filter")))
        found = named or (None if _PRUNED_OPS.isdisjoint(reads) else _prune)
        return found if _is_eligible(program.global_block().var(name)) else None

    @classmethod
    def _is_supported_layer(cls, main_program: Program, param_name: str) -> bool:
        return cls._pruner(main_program, param_name) is not None

    @staticmethod
    def _get_mask_name(param_name: str) -> str:
        return f"{param_name}.asp_mask"


def _weights(model: nn.Layer | Program) -> list[tuple[Any, Any]]:
    """Each weight to prune, with the function that does it."""
    if isinstance(model, Program):
        pairs = [(weight, ASPHelper._pruner(model, weight.name)) for weight in model.all_parameters()]
    elif isinstance(model, nn.Layer):
        pairs = [(weight, _pruner(layer)) for layer in model.modules() for weight in layer.parameters(False)]
    else:
        raise WrongType(f"`model` must be a Layer or a Program, but got {type(model).__name__}.")
    return [(weight, prune) for weight, prune in pairs if prune and _is_eligible(weight)]


def _stored(name: str, hint: str) -> Any:
    found = global_scope().find_var(name)
    if found is None:
        raise PreconditionNotMet(f"The variable {name!r} has no value yet.", hint=hint)
    return found.get_tensor()


def prune_model(
    model: nn.Layer | Program, n: int = 2, m: int = 4, mask_algo: str = "mask_1d", with_mask: bool = True
) -> dict[str, Any]:
    """Prune a network, and give the masks by name. With `with_mask`, decorated optimizers keep them.

    A program is pruned in the global scope, after its startup program has run.
    """
    masks, algorithm = {}, MaskAlgo[mask_algo.upper()]
    for weight, prune in _weights(model):
        if isinstance(weight, Variable):
            values = _stored(weight.name, "Run the startup program first.")
            pruned, masks[weight.name] = prune(np.array(values), m, n, algorithm, weight.name)
            values.set(pruned)
            if with_mask:
                hint = "Call `minimize` on a decorated optimizer before the startup program, or pass with_mask=False."
                _stored(ASPHelper._get_mask_name(weight.name), hint).set(masks[weight.name].astype(pruned.dtype))
            continue
        pruned, mask = prune(weight.numpy(), m, n, algorithm, weight.name)
        weight.set_value(pruned)
        kept = paddle.to_tensor(mask, weight.dtype, weight.place)
        masks[weight.name] = kept if dialect.current.masks_are_tensors else mask
        if with_mask:
            weight._sparsity_mask, _masks[id(weight)] = kept, weight
    return masks


class OptimizerWithSparsityGuarantee(Wrapper):
    """An optimizer that zeroes pruned weights again after each step."""

    def __init__(self, optimizer: Any) -> None:
        self.inner_optimizer = self._optimizer = optimizer

    def step(self) -> None:
        """Update, and then mask."""
        with updating(()):
            self._optimizer.step()
            self._mask_like(None)

    def apply_gradients(self, params_grads: Pairs) -> list[Operation]:
        """Update, and then mask. A program gets masks of ones, which `prune_model` fills."""
        params = [param for param, _ in params_grads]
        with updating(params):
            result = self._optimizer.apply_gradients(params_grads)
            self._mask_like(params[0] if params else None)
        return result

    def _mask_like(self, sample: Tensor | None) -> None:
        """Mask the weights of the program that `sample` is in, or else the eager ones."""
        if not isinstance(sample, Variable):
            for weight in _masks.values():
                weight.set_value(weight.detach() * weight._sparsity_mask.astype(weight.dtype))
            return
        for weight, _ in _weights(sample.block.program):
            mask = new_state(ASPHelper._get_mask_name(weight.name), weight.shape, weight.dtype, Constant(1.0))
            paddle.assign(weight * mask, weight)

    def minimize(self, loss: Tensor, startup_program: Program | None = None, *args: Any, **kwargs: Any) -> Any:
        """Update, and then mask."""
        result = self._optimizer.minimize(loss, startup_program, *args, **kwargs)
        with beside.in_mode_of(loss, startup_program), updating([loss]):
            self._mask_like(loss)
        return result


def decorate(optimizer: Any) -> OptimizerWithSparsityGuarantee:
    """Make an optimizer keep the masks of `prune_model`."""
    return OptimizerWithSparsityGuarantee(optimizer)
