"""Looking into a running program: printing, assertions and Python callbacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, WrongType, of_type, one_of
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import building, mode
from paddlewheel.dispatch.mode import require_mode
from paddlewheel.ir import Variable
from paddlewheel.ops.control import debugging
from paddlewheel.values.tensor import Tensor


def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Tensor:
    """Print `input` whenever the program runs, and return a variable with the same value.

    The gradient that flows through the result is printed too, unless `print_phase` is "forward". `first_n` limits the
    number of runs that print, and `summarize` the number of elements; -1 means all.
    """
    of_type(input, Tensor, "a variable", "input")
    if input.dtype is dtypes.float16 and mode.main_program().dialect.began_in_fluid:
        raise WrongType(f"A fluid program cannot print float16, the type of {input.name!r}.", hint="Cast it first.")
    one_of(str(print_phase).lower(), ("forward", "backward", "both"), "print_phase")
    return debugging.print_(
        input,
        first_n=debugging.Quota(first_n),
        message=message or "",
        summarize=summarize,
        print_tensor_name=print_tensor_name,
        print_tensor_type=print_tensor_type,
        print_tensor_shape=print_tensor_shape,
        print_tensor_layout=print_tensor_layout,
        print_tensor_lod=print_tensor_lod,
        print_phase=print_phase.upper(),
        tensor_name=input.name,
    )


def Assert(cond: Tensor, data: Sequence[Tensor] | None = None, summarize: int = 20, name: str | None = None) -> Any:
    """Make the run raise ValueError, showing `summarize` elements of each of `data`, if `cond` is false."""
    if not isinstance(cond, Tensor) or cond.dtype is not dtypes.bool_:
        raise WrongType(f"`cond` of Assert must be a bool tensor, but got {cond!r}.")
    debugging.assert_(cond, [] if data is None else data, summarize=summarize, name=name)
    return mode.current_block().operations[-1] if mode.is_static() else None


def _variables(given: Any, argument: str) -> list[Variable]:
    listed = as_list(given)
    if not all(isinstance(each, Tensor) for each in listed):
        raise WrongType(f"`{argument}` of py_func must be a variable or a list of them, but got {given!r}.")
    return [building.as_variable(each) for each in listed]


def py_func(
    func: Callable[..., Any],
    x: Tensor | Sequence[Tensor] | None,
    out: Any,
    backward_func: Callable[..., Any] | None = None,
    skip_vars_in_backward_input: Tensor | Sequence[Tensor] | None = None,
) -> Any:
    """Have the program call `func` on the values of `x`, and put what it returns into the declared variables `out`.

    `backward_func` gets the inputs, the results and the results' gradients, less the skipped variables, and returns
    a gradient for each input. The arguments are handles, which `numpy.array` converts.
    """
    require_mode("static", "py_func", "Call the function directly, or use a PyLayer.")
    if not callable(func) or not (backward_func is None or callable(backward_func)):
        raise WrongType(f"`func` and `backward_func` must be callable, but got {func!r} and {backward_func!r}.")
    inputs, outputs = _variables(x, "x"), _variables(out, "out")
    names = [each.name for each in (*inputs, *outputs)]
    skipped = {each.name for each in _variables(skip_vars_in_backward_input, "skip_vars_in_backward_input")}
    if strangers := skipped.difference(names):
        raise InvalidArgument(
            f"Only inputs and results of py_func can be skipped, but {sorted(strangers)} are neither."
        )
    callback = debugging.Callback(-1)
    callback.forward, callback.backward, callback.results = func, backward_func, len(outputs)
    callback.skipped = {position for position, name in enumerate(names) if name in skipped}
    mode.current_block().append_op("py_func", {"X": inputs}, {"Out": outputs}, {"forward_callable_id": callback})
    return out
