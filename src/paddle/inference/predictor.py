"""`Predictor`, which serves one model."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Sequence
from typing import Any, Self

from paddle.inference.config import Config
from paddle.inference.handles import Tensor
from paddlewheel.core.errors import InvalidArgument, NotFound, OutOfRange, WrongType
from paddlewheel.dispatch import eager
from paddlewheel.formats.model import Model
from paddlewheel.native import memory
from paddlewheel.runtime import feeding
from paddlewheel.runtime.hooks import Hook, HookedModel, Origin, fingerprint
from paddlewheel.runtime.predictor import CompiledModel, Server


def _server(config: Config, model: Model) -> Server:
    if server := config._handed_over(model):
        return server
    server = CompiledModel(model, config._place(), config._chosen_passes(), config._threads)
    if config._profile:
        profile = server.profile()
        weakref.finalize(server, lambda: print(profile.table()))
    return server


class Predictor:
    """A model, compiled once for inputs of any shape.

    Threads may share it, and each gets the outputs of its own inputs. A `clone()` has handles of its own, on the same
    weights.
    """

    def __init__(self, config: Config) -> None:
        if not isinstance(config, Config):
            raise WrongType(f"A predictor is made from a Config, but got {type(config).__name__}.")
        model = config._read()
        self._server, self._by_name = _server(config, model), config.specify_input_name()
        self._origin = Origin(config._rereader(), fingerprint(model), config._threads)
        self._make_handles()

    def _make_handles(self) -> None:
        server = self._server
        self._inputs, self._outputs = (
            {name: Tensor(server.variables[name], server.place) for name in names}
            for names in (server.input_names, server.output_names)
        )

    def get_input_names(self) -> list[str]:
        return list(self._server.input_names)

    def get_output_names(self) -> list[str]:
        return list(self._server.output_names)

    def get_input_handle(self, name: str) -> Tensor:
        return self._inputs[self._server.input(name).name]

    def get_output_handle(self, name: str) -> Tensor:
        if name not in self._outputs:
            raise NotFound(f"The model has no output named {name!r}; its outputs are {list(self._outputs)}.")
        return self._outputs[name]

    def _compute(self, feeds: dict[str, Any]) -> list[Any]:
        server, values = self._server, {}
        for name, given in feeds.items():
            variable = copy.copy(server.input(name))
            variable.need_check_feed = False  # The server has checks of its own, which leave sizes free.
            values[name] = feeding.as_value(variable, given, server.place.device)
        return server.run(values)

    def _by_position(self, inputs: Sequence[Any]) -> dict[str, Any]:
        names = self._server.input_names
        if not isinstance(inputs, list | tuple) or len(inputs) != len(names):
            got = f"{len(inputs)} values" if isinstance(inputs, list | tuple) else f"a {type(inputs).__name__}"
            raise InvalidArgument(f"run takes a list with a tensor for each of {names}, but got {got}.")
        return dict(zip(names, inputs, strict=True))

    def run(self, inputs: Sequence[Any] | None = None) -> Any:
        """Compute the outputs from what the input handles hold; or, given a list of tensors, return them as a list."""
        if inputs is not None:
            return list(map(eager.rewrap, self._compute(self._by_position(inputs))))
        feeds, feeders = {}, []
        for name, handle in self._inputs.items():
            held, givers = handle._take()
            feeders += givers
            if held._is_initialized():
                feeds[name] = held
        for name, value in zip(self._server.output_names, self._compute(feeds), strict=True):
            self._outputs[name]._renewed(feeders).tensor.write(value)
        return True

    def clone(self, stream: Any = None) -> Self:
        """A predictor with handles of its own, on the same weights."""
        twin = copy.copy(self)
        twin._server = self._server.plain if isinstance(self._server, HookedModel) else self._server
        twin._make_handles()
        return twin

    def clear_intermediate_tensor(self) -> None:
        """There are none to clear: a run frees each as soon as it has been used."""

    def try_shrink_memory(self) -> int:
        """Free the memory that all predictors keep for the values between their layers. Returns the bytes."""
        return memory.release_idle()

    def register_output_hook(self, hook: Hook) -> None:
        """Call `hook(op_type, name, tensor)` with a copy of each output of each operator, as soon as that has run.

        From then on this predictor runs the operators one by one, as they were saved. A clone starts without hooks.
        """
        self._hooked(hook).after.append(hook)

    def register_input_hook(self, hook: Hook) -> None:
        """As `register_output_hook`, for the inputs of each operator before it runs."""
        self._hooked(hook).before.append(hook)

    def _hooked(self, hook: Hook) -> HookedModel:
        if not callable(hook):
            raise WrongType(f"A hook is a function of an operator's type, a name and a tensor, but got {hook!r}.")
        if not isinstance(self._server, HookedModel):
            self._server = HookedModel(self._server, self._origin)
        return self._server


def create_predictor(config: Config) -> Predictor:
    """Read the model that `config` names, and compile it."""
    return Predictor(config)


class PredictorPool:
    """`size` predictors on the same weights, one for each thread."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if size < 1:
            raise InvalidArgument(f"A pool needs at least one predictor, but `size` is {size}.")
        first = Predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, idx: int) -> Predictor:
        if not 0 <= idx < len(self._predictors):
            raise OutOfRange(f"The pool has {len(self._predictors)} predictors, so there is none at {idx}.")
        return self._predictors[idx]

    retrive = retrieve  # The spelling up to 2.6.
