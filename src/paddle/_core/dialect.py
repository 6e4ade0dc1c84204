"""Every difference between Paddle's releases, by name. `PADDLEWHEEL_AS` chooses the one to answer as.

Code reads a field when it is called, as in `dialect.current.zero_d`, or `dialect.of(x).zero_d` where a program's own
dialect counts. docs/releases.md is generated from the fields.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from paddle._core.modes import static_was_enabled
from paddlewheel.core.dtypes import PRINTING
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch.beside import one as one
from paddlewheel.ir import ScriptVariable, Variable
from paddlewheel.values.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

_VERSIONS = {"1.8": (1, 8, 5), "2.4": (2, 4, 2), "2.6": (2, 6, 2), "3.3": (3, 3, 1)}
_1, _2, _3, _TO_2_4, _TO_2_6 = "1.8", "2.4 2.6", "3.3", "1.8 2.4", "1.8 2.4 2.6"
_FROM_2, _FROM_2_6 = "2.4 2.6 3.3", "2.6 3.3"


def _in(releases: str, meaning: str) -> Any:
    return field(metadata={"releases": releases.split(), "meaning": meaning})


@dataclass(frozen=True, repr=False, eq=False)
class Dialect:
    """What a release does. Each field is true in the releases that it names, and says what holds there."""

    version: tuple[int, int, int]
    is_chosen: bool  # Whether the user named the release. Otherwise the script may be of any generation.

    # Modes and programs
    static_at_import: bool = _in(_1, "A script starts in static mode")
    shows_pir: bool = _in(_3, "Programs show PIR's operations, and a variable has no truth value")
    is_fluid: bool = _in("", "Every result has a gradient to fetch, and fetches of one element work as numbers")
    began_in_fluid: bool = _in("", "`stop_gradient` is not inherited, and gradients are fetched before clipping")
    pir_control_flow: bool = _in(_3, "`cond` widens unlike types, and `while_loop` leaves its arguments as they were")
    dense_lookups: bool = _in(_3, "In a program, Adam takes the gradient of a `sparse` embedding as dense")
    lacks_fluid: bool = _in(_3, "`Ftrl` with `l1 != l2`, and `fluid` averages that overhang, ask for a release")
    unknown_sizes: bool = _in(_1, "Results of some `fluid` layers declare -1 for sizes that could be known")
    empty_broadcasts: bool = _in(_TO_2_6, "While a program is built, arithmetic lets the size 0 stand for any size")
    cond_declares_false: bool = _in(_1, "`cond` declares the type and rank of its false branch where they differ")
    functions_count: bool = _in(_2, "In a program, `F.linear` and its kin take numbers from their layers' names")
    index_put_writes: bool = _in(_3, "`index_put_` writes in a program, instead of giving a new variable")
    loader_gives_feeds: bool = _in(_1, "`fluid.io.DataLoader` with a `feed_list` gives feeds, not lists")
    reports_first_batch: bool = _in(_1, "`train_from_dataset` prints its first fetches after one batch")
    captures_int64: bool = _in(_3, "In `to_static`, `int()` and rounding of a tensor give int64, not int32")

    # Shapes and types
    zero_d: bool = _in(_FROM_2_6, "Reductions, losses and single elements are 0-d, not of shape `[1]`")
    arrays_as_numbers: bool = _in(_TO_2_6, "An array of one element from `numpy()` or a fetch works as a number")
    torch_sizes: bool = _in(_3, "`x.shape` is a `paddle.Size`, and `x.size` can be called")
    int64_shape: bool = _in(_3, "`paddle.shape` is int64, not int32")
    int64_counts: bool = _in(_3, "So are `matrix_rank`, and the sizes from `tensor_array_to_tensor` of a list")
    int64_cumsum: bool = _in(_3, "`cumsum` of any integers is int64")
    data_keeps_type: bool = _in(_3, "`assign` keeps a float64 array, and `to_tensor` the type of listed tensors")
    full_infers_type: bool = _in(_3, "`full` of a bool or a complex number has that type, not the default one")
    float64_where: bool = _in(_TO_2_6, "`where` of two Python floats is float64, not of the default type")
    float64_quantile: bool = _in(_TO_2_6, "`quantile` is float64")
    nonzero_columns: bool = _in(_TO_2_6, "`nonzero(as_tuple=True)` gives columns, not vectors")
    zero_d_lu_info: bool = _in(_3, "The `info` of `lu` for one matrix is 0-d")
    zero_d_rank: bool = _in(_1, "`fluid.layers.rank` is 0-d")
    empty_has_data: bool = _in(_3, "A tensor of shape `[0]` counts as initialized")

    # Operators
    integer_division: bool = _in(_1, "`/` of integers gives an integer")
    floor_cuts: bool = _in(_TO_2_4, "`//` of integers goes towards zero")
    remainder_cuts: bool = _in(_1, "`%` of integers has the sign of the dividend")
    numbers_are_cut: bool = _in(_1, "A Python float beside an integer tensor is cut to an integer")
    promotes_floats: bool = _in(_FROM_2_6, "Floats of two types give the wider, not that of the left operand")
    promotes_integers: bool = _in(_3, "Nor is an operand cut beside integers: both are widened, or it raises")
    near_is_equal: bool = _in(_TO_2_6, "Floats that are less than 1e-8 apart are equal")
    aligns_batches: bool = _in(_1, "In a program, an operand with a batch axis lines up with the first axes")
    minus_one_is_open: bool = _in(_TO_2_6, "A backward slice that ends at -1 goes through the first item")
    slices_stop_short: bool = _in(_2, "A backward slice that ends before the start leaves out the first item")

    # Functions
    divide_gives_floats: bool = _in(_3, "`paddle.divide` of integers gives floats")
    halves_to_even: bool = _in(_3, "`round` takes halves to the even neighbour, not away from zero")
    ties_share_gradient: bool = _in(_3, "Ties in `max`, `min`, `maximum` and `minimum` share the gradient")
    clip_widens: bool = _in(_3, "`clip` of integers by a float gives floats, and float64 keeps its whole range")
    clip_bounds_pass: bool = _in(_3, "`clip` passes the gradient of an element that equals a bound")
    integer_variance: bool = _in(_3, "`var` of int32 or int64 has that type, and cuts the mean to an integer")
    matrix_norms: bool = _in(_3, "`norm` over two axes is a matrix norm, by default the spectral one")
    gelsy_residuals: bool = _in(_TO_2_6, "`lstsq` gives residuals with the driver `gelsy`")
    vsplit_takes_sizes: bool = _in(_TO_2_6, "A list for `vsplit` holds sizes, not positions")
    uniform_from_zero: bool = _in(_3, "`uniform` starts at 0 by default, not at -1")

    # Memory
    views: bool = _in(_FROM_2, "`reshape`, `detach` and their kin share memory with their input")
    strides: bool = _in(_FROM_2_6, "So do slices and transposes")
    astype_keeps_self: bool = _in(_3, "`x.astype(x.dtype)` is `x`, not a copy")
    to_changes_self: bool = _in(_TO_2_6, "`x.to(...)` changes `x` itself")
    to_variable_shares: bool = _in(_1, "`to_variable` shares its array's memory, and names it `generated_var_N`")

    # Layers
    builds_on_first_call: bool = _in(_1, "A layer's `_build_once` runs on its first call")
    eval_stops_gradients: bool = _in(_1, "`Layer.eval()` stops recording gradients until the next `train()`")
    no_grad_tests: bool = _in(_1, "Eager `fluid.layers.dropout` ignores `is_test`, and tests under `no_grad`")
    is_test_decides: bool = _in(_2, "Eager `fluid.layers.dropout(is_test=False)` drops after `eval()` too")
    is_test_evaluates: bool = _in(_3, "`nn.BatchNorm(is_test=True)` starts in evaluation mode")
    rate_freezes_norm: bool = _in("1.8 2.4 3.3", "`BatchNorm(use_global_stats=True)` with a rate of 0 is frozen")
    group_norm_constants: bool = _in(_TO_2_6, "`GroupNorm` holds a constant for a parameter that is left out")
    both_or_no_affine: bool = _in("2.6", "`static.nn.instance_norm` trains only if given both of its settings")
    whole_windows: bool = _in(_1, "A `fluid` average that overhangs the padding divides by the whole window")
    mask_has_ceil_mode: bool = _in(_3, "Max pooling with `return_mask` honours `ceil_mode`")
    float32_scales: bool = _in(_TO_2_6, "`interpolate` places samples by a float32 scale")
    cosine_repeats: bool = _in(_3, "`cosine_similarity` repeats a single value before it takes the length")
    pos_weight_on_both: bool = _in(_TO_2_4, "`pos_weight` weighs both terms of a soft label")
    bounds_in_deviations: bool = _in(_TO_2_6, "The bounds of `TruncatedNormal` count standard deviations")
    beams_keep_places: bool = _in(_1, "A beam's length and end stay in place when beams are reordered")
    running_roi_counts: bool = _in(_1, "`fluid.layers.generate_proposals` counts regions as running totals")

    # Optimizers
    fluid_formulas_of_2: bool = _in(_2, "`fluid`'s Adam, Lamb and Ftrl use the formulas of 2.x, not those of 1.8")
    adadelta_has_rate: bool = _in(_FROM_2_6, "`Adadelta` uses its learning rate")
    lamb_always_adapts: bool = _in(_TO_2_4, "`Lamb` scales the step of a parameter without weight decay too")
    clips_in_place: bool = _in(_3, "`ClipGradByGlobalNorm` changes the `.grad` that it clips")
    masks_are_tensors: bool = _in(_3, "Eager `asp.prune_model` returns tensors, not arrays")

    # Files
    prefers_json: bool = _in(_3, "Loaders prefer `.json` to `.pdmodel`, and `save_inference_model` writes both")
    scales_outputs: bool = _in(_TO_2_6, "An exported program ends in a `scale` for each output")
    replaces_counter: bool = _in(_TO_2_6, "`jit.load` replaces the counter of a parameter's name, not adds one")
    traces_to_folder: bool = _in(_1, "`TracedLayer.save_inference_model` takes a folder, not a prefix")

    # Signatures and names
    orders_of_1_8: bool = _in(_1, "Positional arguments have the order of 1.8, as in `Layer.set_dict`")
    orders_of_2_6: bool = _in(_TO_2_6, "Positional arguments have the order of 2.6, as in `F.dropout`")
    roi_counts_first: bool = _in(_2, "`fluid.layers.roi_pool` takes `rois_num` before `name`")
    names_cinn: bool = _in(_3, "The `backend` of `to_static` is `CINN` by default, which changes nothing")
    prints_new_settings: bool = _in(_3, "A printed layer shows the settings that came after 2.6")
    prints_var_types: bool = _in(_1, "An element type prints as `VarType.FP32`, not as `paddle.float32`")
    prints_dense_tensor: bool = _in(_3, "A variable's type prints as `VarType.DENSE_TENSOR`, not with `LOD_TENSOR`")

    @property
    def text(self) -> str:
        return ".".join(map(str, self.version))

    def for_fluid(self, is_late: bool = False) -> Dialect:
        """The dialect of a program that `fluid` adds to. One that later functions began goes on computing as it did."""
        if self.began_in_fluid:
            return self
        is_2_x = static_was_enabled() and not self.static_at_import  # No script of 1.x asked for static mode.
        if is_late and is_2_x:
            return replace(self, is_fluid=True, shows_pir=False)
        older = RELEASES["2.4" if is_2_x else "1.8"] if self.lacks_fluid else self
        operators = {name: getattr(older, name) for name in _OPERATORS}
        return replace(self.for_ir(False), is_fluid=True, began_in_fluid=True, zero_d=False, **operators)

    def for_ir(self, is_pir: bool) -> Dialect:
        """The same release with PIR, or with the old IR."""
        return replace(self, shows_pir=is_pir, pir_control_flow=is_pir, dense_lookups=is_pir)


_HOLD_IN = {each.name: each.metadata["releases"] for each in fields(Dialect) if each.metadata}
_OPERATORS = (
    "int64_shape", "integer_division", "floor_cuts", "remainder_cuts", "numbers_are_cut", "promotes_floats",
    "promotes_integers", "near_is_equal", "aligns_batches", "minus_one_is_open", "slices_stop_short",
)  # fmt: skip
RELEASES = {
    name: Dialect(version, True, **{key: name in releases for key, releases in _HOLD_IN.items()})
    for name, version in _VERSIONS.items()
}
DEFAULT = replace(RELEASES["3.3"], is_chosen=False)

_chosen = os.environ.get("PADDLEWHEEL_AS", "")
if _chosen and _chosen not in RELEASES:
    raise InvalidArgument(f"PADDLEWHEEL_AS must be one of {', '.join(RELEASES)}, but it is {_chosen!r}.")
current = INITIAL = RELEASES.get(_chosen, DEFAULT)  # What is settled on import reads the latter.
_followers: list[Callable[[], object]] = []


def follow(install: Callable[[], object]) -> None:
    """Call `install` now and after each switch. It is for what is too hot, or too deep in the engine, to ask."""
    _followers.append(install)
    install()


@contextlib.contextmanager
def switched(to: Dialect) -> Iterator[None]:
    """Answer in another dialect, in every thread. The mode stays, and so does what follows `INITIAL`."""

    def switch(dialect: Dialect) -> None:
        global current
        current = dialect
        for install in _followers:
            install()

    with contextlib.ExitStack() as stack:
        stack.callback(switch, current)
        switch(to)
        yield


def default(parameter: str, choose: Callable[[], Any]) -> Callable[[Function], Function]:
    """Give a parameter the default that it has in the current dialect."""

    def decorate(function: Function) -> Function:
        code, given = function.__code__, function.__defaults__ or ()
        place = code.co_varnames.index(parameter) - code.co_argcount + len(given)
        follow(lambda: setattr(function, "__defaults__", (*given[:place], choose(), *given[place + 1 :])))
        return function

    return decorate


def of(x: Any, y: Any = None) -> Dialect:
    """The dialect that applies to one or two operands: that of their program, if they are in one."""
    for operand in (x, y):
        if isinstance(operand, Variable):
            return operand.block.program.dialect
    return current


def scalar(x: Tensor) -> Tensor:
    """Give a 0-d result the shape [1] if its dialect has no 0-d tensors."""
    return x if (x.block.program.dialect if type(x) is ScriptVariable else current).zero_d else one(x)


follow(lambda: vars(PRINTING).update(as_var_types=current.prints_var_types, as_dense=current.prints_dense_tensor))
