"""What releases up to 2.6 refused, and 3.x computes. These checks apply only when answering as such a release.

They are made of a script's own calls, so that layers and composite functions stay free to use what the kernels can do.
"""

from __future__ import annotations

import functools
import inspect
import math
import sys
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from paddle._aliases import aliased
from paddle.base import checks
from paddle.base.checks import INDICES, INT, Rule
from paddlewheel.core import dtypes, nests
from paddlewheel.core.errors import InvalidArgument, OutOfRange, WrongType
from paddlewheel.dispatch import mode
from paddlewheel.values.tensor import Tensor

Arguments = dict[str, Any]
Check = Callable[[str, Arguments], None]

# The element types that programs refused, in these functions' operands and as their `dtype`.
_REFUSED_TYPES = {
    "bool int8 uint8 int16 int32 int64": """acos acosh addmm allclose angle asin asinh atan atanh bernoulli cdist ceil
        cholesky cond corrcoef cos cosh cov det digamma dist eig eigh eigvals eigvalsh erfinv floor frexp
        hypot i0 i0e i1 i1e inner isclose lerp lgamma logcumsumexp logit logsumexp lu matrix_rank mean mm multi_dot
        multinomial mv nanmean nextafter norm pinv poisson polygamma qr reciprocal renorm round rsqrt sgn sin sinh
        slogdet sqrt stanh std svd tan tanh tensordot trapezoid cumulative_trapezoid var""",
    "bool int8 uint8 int16 int32 int64 float16": "cholesky_solve inverse matrix_power solve triangular_solve",
    "bool int8 uint8 int16": """abs add_n amax amin arange atan2 clip conj cross cummax cummin cumprod cumsum diag dot
        exp expm1 eye frac histogram index_add index_sample index_select is_empty isfinite isinf isnan kron linspace log
        log10 log1p log2 logaddexp logspace masked_select max median meshgrid min multiplex nanmedian nansum outer prod
        put_along_axis quantile randperm repeat_interleave roll scatter searchsorted square t take take_along_axis trace
        trunc unique unique_consecutive vander""",
    "int8 uint8 int16": """add broadcast_tensors broadcast_to diagonal diff divide empty empty_like expand expand_as
        flip floor_divide fmax fmin heaviside maximum minimum multiply pow remainder rot90 strided_slice subtract tile
        transpose tril triu unbind""",
    "int8 uint8": "full_like gather_nd nonzero ones_like sum zeros_like",
    "bool int8": "argmax argmin argsort gather",
    "uint8 int16": "concat",
    "bool float16": "crop",
    "float32 float64": "real imag",
}
_OPERANDS = ("x", "y", "input", "inputs", "arr", "mat2", "vec", "values", "dtype")

_BOOL = checks.instance("True or False", bool)
_AXIS = INT | INDICES
_LIST = checks.instance("a list or a tensor", list, tuple, Tensor)
_CLOSENESS = {"rtol": checks.instance("a float", float), "atol": checks.instance("a float", float), "equal_nan": _BOOL}
_RULES: dict[str, dict[str, Rule]] = {
    **{name: {"shape": _LIST} for name in ("full", "randint", "randn", "reshape")},
    **{name: {"axis": _AXIS} for name in ("chunk", "concat", "gather", "split", "unbind")},
    "allclose": _CLOSENESS,
    "isclose": _CLOSENESS,
    "crop": {"shape": checks.INTS, "offsets": checks.INTS},
    "matrix_power": {"n": INT},
    "where": {"condition": checks.BOOLS},
    "multiplex": {"index": INDICES},
    "unique": {"return_index": _BOOL, "return_inverse": _BOOL, "return_counts": _BOOL},
}


def _tensors(value: Any) -> list[Tensor]:
    return [leaf for leaf in nests.flatten(value) if isinstance(leaf, Tensor)]


def _first(given: Arguments) -> Any:
    return next(iter(given.values()), None)


def _without(labels: Collection[str]) -> Check:
    def check(function: str, given: Arguments) -> None:
        for name in given.keys() & _OPERANDS:
            if name != "dtype":
                found = [each.dtype for each in _tensors(given[name])]
            else:
                found = [dtypes.as_dtype(given[name])] if "x" not in given or function.endswith("_like") else []
            for dtype in found:
                if dtype.label in labels and not (name == "x" and function.endswith("_like") and "dtype" in given):
                    raise WrongType(f"Up to Paddle 2.6, `{name}` of {function} cannot be {dtype.label} in a program.")

    return check


def _following(rules: dict[str, Rule]) -> Check:
    def check(function: str, given: Arguments) -> None:
        for name in given.keys() & rules:
            checks.require(rules[name], given[name], name, function)

    return check


def _of_one_type(function: str, given: Arguments) -> None:
    if len(labels := {each.dtype.label for each in _tensors(_first(given))}) > 1:
        raise WrongType(f"Up to Paddle 2.6, {function} takes tensors of one type, but got {sorted(labels)}.")


def _no_trained_bools(function: str, given: Arguments) -> None:
    if any(each.dtype is dtypes.bool_ and not each.stop_gradient for each in _tensors(_first(given))):
        raise InvalidArgument(f"Bools have no gradient, so {function} needs `stop_gradient` set on them.")


def _exact_bounds(function: str, given: Arguments) -> None:
    wanted = dtypes.or_default(given.get("dtype"))
    for name in given.keys() & {"start", "stop", "base"}:
        if wanted is dtypes.float32 and getattr(given[name], "dtype", None) is dtypes.float64:
            raise InvalidArgument(f"Up to Paddle 2.6, `{name}` of {function} cannot be float64 for a float32 result.")


def _not_empty(function: str, given: Arguments) -> None:
    for each in _tensors(_first(given)):
        if 0 in each.shape:
            raise InvalidArgument(f"Up to Paddle 2.6, {function} needs elements, but the shape is {list(each.shape)}.")


def _positive_k(function: str, given: Arguments) -> None:
    if isinstance(k := given.get("k"), int) and k < 1:
        raise InvalidArgument(f"Up to Paddle 2.6, `k` of {function} must be at least 1, but it is {k}.")


def _counted_from_the_front(function: str, given: Arguments) -> None:
    index = given.get("index")
    if type(index) is Tensor and index.size and (lowest := int(index.min())) < 0:
        raise OutOfRange(f"Up to Paddle 2.6, an index of {function} cannot be negative, but one is {lowest}.")


def _assignable(function: str, given: Arguments) -> None:
    source = given.get("x")
    if isinstance(source, np.ndarray) and source.dtype.name in ("int8", "uint8", "int16"):
        raise WrongType(f"Up to Paddle 2.6, {function} takes no array of {source.dtype} in a program.")
    if isinstance(source, list | tuple) and any(math.prod(each.shape) != 1 for each in _tensors(source)):
        raise WrongType(f"Up to Paddle 2.6, each tensor in a list for {function} must be one number.")


_IN_PROGRAMS: list[tuple[Check, str]] = [
    *((_without(labels.split()), names) for labels, names in _REFUSED_TYPES.items()),
    *((_following(rules), name) for name, rules in _RULES.items()),
    (_of_one_type, "broadcast_tensors concat"),
    (_no_trained_bools, "broadcast_to expand expand_as tile"),
    (_exact_bounds, "linspace logspace"),
    (_not_empty, "cond"),
    (_assignable, "assign"),
]
_ALWAYS: list[tuple[Check, str]] = [
    (_not_empty, "all eig logsumexp lu matrix_power norm pinv svd"),
    (_positive_k, "topk"),
    (_counted_from_the_front, "scatter"),
]


def _is_the_scripts(frame: Any) -> bool:
    while (module := frame.f_globals.get("__name__", "")) == aliased.__module__:
        frame = frame.f_back
    return not module.startswith("paddle.")


def strict(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` with the checks that it had up to 2.6, or itself if it had none."""
    name = function.__name__
    in_programs, always = (
        [check for check, names in table if name.removesuffix("_") in names.split()]
        for table in (_IN_PROGRAMS, _ALWAYS)
    )
    if not in_programs and not always:
        return function
    code = inspect.unwrap(function).__code__
    parameters = code.co_varnames[: code.co_argcount]

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        by_hand = mode.is_static() and not mode.is_capturing()
        due = in_programs + always if by_hand else always
        if due and _is_the_scripts(sys._getframe(1)):
            given = {**dict(zip(parameters, args, strict=False)), **keywords}
            for check in due:
                check(name, {key: value for key, value in given.items() if value is not None})
        return function(*args, **keywords)

    return call
