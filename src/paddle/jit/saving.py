"""`jit.save`: from a layer or a function to a model's files."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from paddle._core import dialect
from paddle.autograd import enable_grad
from paddle.jit.dy2static.concrete_program import POSITION, ConcreteProgram
from paddle.jit.dy2static.program_translator import StaticFunction
from paddle.jit.dy2static.signature import Arguments, as_specs, specs_in
from paddle.nn import Layer
from paddlewheel.capture import lists, nests, repeating, runtime
from paddlewheel.capture.errors import ChangesState, Draws, Unrepeatable
from paddlewheel.capture.evaluating import evaluating
from paddlewheel.capture.scalars import as_tensor
from paddlewheel.capture.session import Session
from paddlewheel.core import unique_name
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import beside, eager, mode
from paddlewheel.formats import export
from paddlewheel.formats.model import Model, split_prefix, write_models
from paddlewheel.ir import Program, Variable
from paddlewheel.values.tensor import Parameter, Tensor

_OPTIONS = (
    "output_spec", "input_names_after_prune", "skip_forward", "skip_prune_program", "with_hook",
    "combine_params", "separate_parameters", "clip_extra",  # These choose among layouts that hold the same model.
)  # fmt: skip
_TRIES_WITH_DRAWS = 10  # A fair coin that decides a branch gets past them once in a thousand exports.


def save(layer: Any, path: Any, input_spec: Sequence[Any] | None = None, **configs: Any) -> None:
    """Export a layer or a function, in evaluation mode, as `path` plus `.pdmodel`, `.json` and `.pdiparams`.

    `input_spec` has an `InputSpec` or an example for each argument. It can be left out if `to_static` was given one,
    or if the function has been called. `output_spec` keeps only some outputs, and `input_names_after_prune` only some
    inputs. Each other decorated method of a layer is saved under `path.<method>`.
    """
    if unknown := configs.keys() - set(_OPTIONS):
        raise InvalidArgument(f"jit.save has no option {', '.join(sorted(unknown))}; it has {', '.join(_OPTIONS)}.")
    folder, name = split_prefix(path)
    models = exported(layer, input_spec, **configs)
    write_models(folder, {name if method == "forward" else f"{name}.{method}": each for method, each in models.items()})


def exported(layer: Any, input_spec: Any = None, **options: Any) -> dict[str, Model]:
    """A model for each method to save, in memory."""
    if not callable(layer):
        raise WrongType(f"Expected a layer or a function to export, but got {type(layer).__name__}.")
    if type(layer).__name__ == "DataParallel":
        layer = layer._layers
    functions = _methods(layer) if isinstance(layer, Layer) else {"forward": layer}
    if input_spec is not None and len(functions) > 1:
        raise InvalidArgument(f"One `input_spec` cannot serve {sorted(functions)}.", "Give each to its to_static.")
    if options.get("skip_forward"):
        del functions["forward"]
    owner = layer if isinstance(layer, Layer) else getattr(getattr(layer, "dygraph_function", layer), "__self__", None)
    owner = owner if isinstance(owner, Layer) else Layer()
    models = {}
    with mode.eager():
        for method, function in functions.items():
            static = function if isinstance(function, StaticFunction) else StaticFunction(function)
            hooked = owner if layer is owner and method == "forward" else None
            spec = layer._input_spec() if input_spec is None and hasattr(hooked, "_input_spec") else input_spec
            models[method] = _export(static, owner, hooked, spec, options if method == "forward" else {})
    return models


def _methods(layer: Layer) -> dict[str, Any]:
    members = [*(item for kind in reversed(type(layer).__mro__) for item in vars(kind).items()), *vars(layer).items()]
    names = [name for name, member in members if isinstance(member, StaticFunction) and not member.is_property]
    return {name: getattr(layer, name) for name in ("forward", *names) if not name.startswith("_pw_")}


def _export(static: StaticFunction, owner: Layer, hooked: Layer | None, input_spec: Any, options: Any) -> Model:
    arguments, kept = _arguments(static, input_spec)

    @functools.wraps(static.dygraph_function)
    def whole(*args: Any, **kwargs: Any) -> Any:
        if hooked is None:
            result = static(*args, **kwargs)
        else:
            result = runtime.callee(hooked._call_with_hooks)(static, args, kwargs)
        leaves = nests.leaves(nests.map_leaves(lists.array_if_dynamic, result))
        return [as_tensor(leaf) for leaf in leaves if isinstance(leaf, Tensor)]

    setattr(whole, runtime.LEFT_ALONE, True)

    def capture() -> ConcreteProgram:
        session = Session(whole=True, exporting=True)
        session.found.add(static.dygraph_function, owner)
        return ConcreteProgram(whole, static.signature, arguments, session)

    training = [each for each in owner.sublayers(include_self=True) if each.training]
    with evaluating(training), enable_grad():
        concrete = capture()
        _require_same_each_time(concrete, capture)
    if not concrete.outputs:
        raise InvalidArgument(f"`{static.signature.name}` returns no tensor, so there is nothing to save.")
    feeds = [each.name for each in concrete.feeds]
    if (kept := options.get("input_names_after_prune") or kept) is not None:
        if missing := [name for name in kept if name not in feeds]:
            raise InvalidArgument(f"To keep only some inputs, name them: {missing} are not among {feeds}.")
        feeds = list(kept)
    fetches = [each.name for each in _outputs(static, concrete, options.get("output_spec"))]
    _keep_batch_statistics(concrete, training)
    with unique_name.in_this_thread():
        program = export.inference_program(
            _for_export(concrete.main_program),
            feeds,
            fetches,
            scale_outputs=dialect.current.scales_outputs,
            prune=not options.get("skip_prune_program"),
        )
    state = concrete.session.state
    model = Model.of(program, lambda name: eager.unwrap(beside.untracked(state[name])))
    structured = {id(tensor): key for key, tensor in reversed(owner.to_static_state_dict().items())}
    for name in model.parameters:
        tensor = state[name]
        model.info[name] = {"structured_name": structured.get(id(tensor), name), "stop_gradient": tensor.stop_gradient}
        if isinstance(tensor, Parameter):
            model.info[name]["trainable"] = tensor.trainable
    return model


def _require_same_each_time(first: ConcreteProgram, capture: Callable[[], ConcreteProgram]) -> None:
    """Refuse a function whose operations depend on a counter, a clock or Python's random numbers.

    Many models do such things to no effect on their result, so this captures them again, and compares.
    """
    session = first.session
    objections = [each for each in session.objections if session.kept_changes or not isinstance(each, ChangesState)]
    draws = [each for each in objections if isinstance(each, Draws)]
    wanted = repeating.outline(first.main_program, first.outputs) if objections else None
    for _ in range(_TRIES_WITH_DRAWS if draws else len(objections[:1])):
        again = capture()
        for change in again.session.kept_changes:
            change.undo()
        if repeating.outline(again.main_program, again.outputs) != wanted:
            raise Unrepeatable(
                "The function does not compute the same on each call, so no model can hold it. "
                f"{(draws or objections)[0]}",
                hint="Keep such state in a buffer, and draw random numbers with Paddle's functions.",
            )


def _for_export(program: Program) -> Program:
    """What `paddle.grad` added inside the function is part of its result. Only deliberate stops stay marked."""
    for variable in program.list_vars():
        variable.inherits_stop = False
    for operation in program.all_operations():
        operation.attributes["op_role"] = 0
    return program


def _arguments(static: StaticFunction, input_spec: Any) -> tuple[Arguments, list[Any] | None]:
    """What to capture with, and the names of the inputs to keep if `input_spec` leaves some out."""
    if input_spec is None:
        return static.arguments_for(), None
    given = specs_in(as_specs(input_spec))
    if static._input_spec is None:
        with contextlib.suppress(*[InvalidArgument] * (static.last_arguments is not None)):
            return static.arguments_for(input_spec), None
    arguments = static.arguments_for()
    own = specs_in(arguments)
    if len(given) < len(own):
        return arguments, [spec.name for spec in given]
    if len(given) > len(own) or not all(mine.admits(theirs) for mine, theirs in zip(own, given, strict=True)):
        raise InvalidArgument(f"`input_spec` is {given}, which contradicts the {own} that to_static was given.")
    return arguments, None


def _outputs(static: StaticFunction, concrete: ConcreteProgram, output_spec: Any) -> list[Variable]:
    outputs: list[Any] = concrete.outputs
    if output_spec is None:
        return outputs
    known = [[each.name for each in program.outputs] for program in (*static.programs(), concrete)]
    wanted = [each.name for each in output_spec]
    for names in known:
        if len(names) == len(outputs) and set(wanted) <= set(names):
            return [outputs[names.index(name)] for name in wanted]
    positions = [getattr(each, POSITION, len(outputs)) for each in output_spec]
    if max(positions) < len(outputs):
        return [outputs[position] for position in positions]
    if len(wanted) != len(outputs):
        raise InvalidArgument(f"`output_spec` names {wanted}, but the function's outputs are {known[0]}.")
    warnings.warn(f"`output_spec` names {wanted}, which the function did not return; all are saved.", stacklevel=5)
    return outputs


def _keep_batch_statistics(concrete: ConcreteProgram, training: list[Layer]) -> None:
    """Let a batch norm that was in training go on learning when the loaded layer is trained."""
    means = {id(getattr(each, "_mean", None)) for each in training if not getattr(each, "_use_global_stats", None)}
    for operation in concrete.main_program.all_operations():
        is_plain = operation.type == "batch_norm" and not operation.attributes.get("trainable_statistics")
        if is_plain and id(concrete.session.state.get(operation.input("Mean")[0])) in means:
            operation.attributes.update(is_test=True, use_global_stats=False, trainable_statistics=False)
