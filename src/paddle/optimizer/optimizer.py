"""What all optimizers share: groups, learning rates, clipping, penalties and named state."""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from paddle._core import dialect
from paddle._core.initializer import Constant, Initializer
from paddle._core.parameters import new_state
from paddle.base.backward import append_backward, join_earlier_gradients
from paddle.nn.clip import ClipGradBase, append_gradient_clip_ops, error_clip_callback
from paddle.optimizer import restoring
from paddle.optimizer.lr import LambdaDecay, LRScheduler
from paddle.optimizer.subclassing import OneByOne, rate_factor
from paddle.regularizer import L2Decay, WeightDecayRegularizer
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core import dtypes, interrupts, places, unique_name
from paddlewheel.core.errors import BadValue, InvalidArgument, NotFound, PreconditionNotMet, Unimplemented, WrongType
from paddlewheel.dispatch import beside, mode
from paddlewheel.dispatch.mode import optimizing
from paddlewheel.formats import migration
from paddlewheel.ir import Operation, Program, Variable
from paddlewheel.ops.creation import copies
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.optimizers import gradients as gradients_ops
from paddlewheel.runtime.scope import global_scope
from paddlewheel.values import gradients
from paddlewheel.values.tensor import Tensor

Tensors = list[Tensor]
Pairs = list[tuple[Any, Any]]
Parameters = Iterable[Tensor] | Iterable[dict[str, Any]] | None
Decay = float | WeightDecayRegularizer | None
Rate = float | LRScheduler
Options = Mapping[str, Any]

HALVES = (dtypes.float16, dtypes.bfloat16)


class Slot(NamedTuple):
    """One accumulator of each parameter. It has the parameter's shape and type unless it says otherwise."""

    name: str
    fill: Any = 0.0
    shape: Sequence[int] | None = None
    dtype: dtypes.DType | None = None


class Batch(NamedTuple):
    """Parameters that one op call updates. `state` has a list for each slot, and `variant` is what they share."""

    params: Tensors
    grads: Tensors
    rate: Tensor
    state: Sequence[Sequence[Tensor]]
    options: Options
    variant: Any


class BadSetting(InvalidArgument, AssertionError, AttributeError):  # type: ignore[misc]
    """An optimizer lacks something. Paddle's releases disagree on the type."""


class CopyOf(Initializer):
    """Start from the value of another tensor."""

    def __init__(self, source: Tensor) -> None:
        self._source = source

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        return copies.cast(beside.untracked(self._source), dtype=dtype, source=self._source.dtype, out=out)


class _ScheduleFeed:
    """Gives a program the current rate of a schedule on each run."""

    def __init__(self, variable: Tensor, schedule: Callable[[], Any]) -> None:
        self.names, self.schedule = [variable.name], schedule
        self._shape, self._dtype = tuple(variable.shape), variable.dtype.numpy

    def __call__(self) -> dict[str, Any]:
        return {self.names[0]: np.full(self._shape, float(self.schedule()), self._dtype)}


def as_regularizer(decay: Any) -> WeightDecayRegularizer | None:
    if isinstance(decay, int | float | np.floating):
        return L2Decay(float(decay)) if decay else None
    if not isinstance(decay, WeightDecayRegularizer | None):
        raise WrongType(f"Weight decay must be a number or a regularizer such as L2Decay, but got {decay!r}.")
    return decay


class Optimizer(OneByOne, Tracked):
    """The base of optimizers. A subclass names its state in `_slots` and calls one op in `_update`.

    `parameters` is a list of tensors, or of dicts with "params" and settings for them alone; there "learning_rate"
    is a factor on the optimizer's rate. A parameter's own regularizer takes the place of `weight_decay`, except in
    such a group.

    Subclasses written for Paddle, with `_create_accumulators` and `_append_optimize_op`, work as well.
    """

    type = "optimizer"
    _multi_precision = False
    _takes_rows = False  # Whether its op takes the sparse gradient of an embedding.
    _clips = True  # Off while a wrapper that has clipped the gradients already hands them on.
    _doubts: restoring.Doubts | None = None
    _stale_masters: Sequence[Tensor] = ()
    _group_settings = ""  # The arguments of the constructor that a group can have its own value for.
    _rate_types: tuple[Any, ...] = (int, float, np.floating, LRScheduler)

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        if isinstance(parameters, Tensor | dict):
            raise WrongType(f"`parameters` must be a list of tensors or of dicts, not one {type(parameters).__name__}.")
        if not isinstance(learning_rate, self._rate_types):
            kind = InvalidArgument if learning_rate is None else WrongType
            raise kind(f"`learning_rate` must be a number or a schedule, but got {learning_rate!r}.")
        if not isinstance(grad_clip, ClipGradBase | None):
            raise WrongType(f"`grad_clip` must be a clip such as paddle.nn.ClipGradByNorm, but got {grad_clip!r}.")
        self._learning_rate: Any = learning_rate
        self.regularization, self._grad_clip, self._name = as_regularizer(weight_decay), grad_clip, name
        self._accumulators: dict[str, dict[str, Tensor]] = collections.defaultdict(dict)
        self._accumulators_holder: dict[str, Any] = {}  # Loaded state that no accumulator has taken yet.
        self._master_weights: dict[str, Tensor] = {}
        self._states: dict[Tensor, tuple[Tensor, ...]] = {}
        self._by_name: dict[str, Tensor] = {}
        self._learning_rate_map: weakref.WeakKeyDictionary[Program, Tensor] = weakref.WeakKeyDictionary()
        self._rate_cache: tuple[float, Any] = (np.nan, None)
        self._parameter_list: Any = None if parameters is None else list(parameters)
        self._param_groups: Any = self._parameter_list
        if self._parameter_list and isinstance(self._parameter_list[0], dict):
            self._param_groups = []
            for group in self._parameter_list:
                self._add_param_group(dict(group))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_learning_rate_map": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _learning_rate_map=weakref.WeakKeyDictionary())

    # What subclasses define.

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return ()

    def _variant(self, param: Tensor, options: Options) -> Hashable:
        """Whatever else must be equal for two parameters to share an op call."""
        return None

    def _update(self, batch: Batch) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not say how to update a parameter.")

    def _option(self, options: Options, key: str) -> Any:
        return options[key] if key in options else getattr(self, "_" + key)

    def _settings(self, options: Options, *keys: str) -> dict[str, Any]:
        """These settings, from a group where it has them."""
        return {key: self._option(options, key) for key in keys}

    # Parameters.

    @functools.cached_property
    def _default_dict(self) -> dict[str, Any]:
        """The settings of a group that names none. Subclasses may assign their own."""
        own = vars(self)
        return {key: own["_" + key] for key in self._group_settings.split() if "_" + key in own}

    def _add_param_group(self, param_group: dict[str, Any]) -> None:
        params = param_group.get("params")
        if params is None or isinstance(params, set):
            raise WrongType(f'A parameter group needs an ordered list under "params", but got {params!r}.')
        params = param_group["params"] = [params] if isinstance(params, Tensor) else list(params)
        if not {id(each) for each in self._all_parameters()}.isdisjoint(map(id, params)):
            raise InvalidArgument("A parameter can be in only one group.")
        param_group.setdefault("weight_decay", vars(self).get("_weight_decay", self.regularization))
        param_group.setdefault("grad_clip", self._grad_clip)
        for param in params:
            param.optimize_attr = {"learning_rate": param_group.get("learning_rate", 1.0)}
            if self.type != "adamw":
                param.regularizer = None
        if self._param_groups and not isinstance(self._param_groups[0], dict):
            self._param_groups = [{"params": self._param_groups}]
        self._param_groups.append(param_group)

    def _refuse_idle_settings(self, options: Options) -> None:
        """Keys that name no argument are a script's own labels."""
        if len(options) < 2:
            return
        stock = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("paddle."))
        acting = ("learning_rate", "weight_decay", "grad_clip", "name", *self._group_settings.split())
        for key in inspect.signature(stock.__init__).parameters.keys() & options.keys():  # type: ignore[misc]
            if key not in acting and options[key] != getattr(self, "_" + key, getattr(self, key, options[key])):
                raise Unimplemented(
                    f"{stock.__name__} has one `{key}` for all parameters, but a group sets it to {options[key]!r}.",
                    hint="Give that group an optimizer of its own.",
                )

    def _groups(self) -> list[dict[str, Any]]:
        groups = self._param_groups or []
        return groups if groups and isinstance(groups[0], dict) else [{"params": groups}]

    def _all_parameters(self) -> Tensors:
        return [param for group in self._groups() for param in group["params"]]

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Forget the gradients. With `set_to_zero` they count as zeros, so momentum and decay still act on them."""
        for group in self._groups():
            for param in group["params"]:
                gradients.clear(param, set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        """`clear_grad`, by PyTorch's name and default."""
        self.clear_grad(not set_to_none)

    # The learning rate.

    def get_lr(self) -> float:
        """The current learning rate."""
        rate = self._learning_rate
        return float(rate() if isinstance(rate, LRScheduler) else rate)

    def set_lr(self, value: float) -> None:
        """Change a learning rate that no schedule governs."""
        if not isinstance(value, int | float | np.floating):
            raise WrongType(f"The learning rate must be a number, but got {type(value).__name__}.")
        if callable(self._learning_rate):
            raise PreconditionNotMet("This optimizer has a schedule, so its learning rate cannot be set.")
        self._learning_rate = float(value)
        for variable in self._learning_rate_map.values():
            filled = np.full(tuple(variable.shape), value, variable.dtype.numpy)
            global_scope().var(variable.name).get_tensor().set(filled)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Follow this schedule from now on."""
        if not isinstance(scheduler, LRScheduler):
            raise WrongType(f"Expected an LRScheduler, but got {type(scheduler).__name__}.")
        self._learning_rate = scheduler
        for program, variable in self._learning_rate_map.items():
            self._follow_schedule(program, variable)

    def _follow_schedule(self, program: Any, variable: Tensor) -> None:
        program.suppliers[:] = [each for each in program.suppliers if variable.name not in each.names]
        program.suppliers.append(_ScheduleFeed(variable, self._learning_rate))
        program.lr_scheduler = program.lr_sheduler = self._learning_rate  # Paddle had both spellings.
        self._learning_rate._var_name = variable.name

    def _global_learning_rate(self, program: Program | None = None) -> Tensor:
        """The rate as a tensor, or as a variable of the program."""
        rate = self._learning_rate
        if isinstance(rate, Tensor):
            return rate
        if program is None and not mode.is_static():
            value = self.get_lr()
            if value != self._rate_cache[0]:
                self._rate_cache = value, Tensor(np.float64(value), places.CPUPlace())
            return self._rate_cache[1]
        program = program or mode.main_program()
        if program not in self._learning_rate_map:
            shape = [] if program.dialect.zero_d else [1]
            wide = any(each.dtype is dtypes.float64 for each in program.all_parameters())
            with mode.building(program):
                name, fill = unique_name.generate("learning_rate"), Constant(self.get_lr())
                self._learning_rate_map[program] = new_state(name, shape, "float64" if wide else "float32", fill)
            if isinstance(rate, LRScheduler):
                self._follow_schedule(program, self._learning_rate_map[program])
        return self._learning_rate_map[program]

    _create_global_learning_rate = _global_learning_rate

    def _scaled_rate(self, factor: Any) -> Tensor:
        if isinstance(factor, Tensor):  # A rate of the parameter's own, which a script computed.
            return factor
        rate = self._global_learning_rate()
        return rate if factor == 1 else arithmetic.scale(rate, scale=factor)

    # State.

    def _add_accumulator(
        self,
        name: str,
        param: Tensor,
        dtype: Any = None,
        fill_value: Any = 0.0,
        shape: Sequence[int] | None = None,
        type: Any = None,
        device: Any = None,
    ) -> Tensor:
        key = name if self._name is None else f"{self._name}_{name}"
        known = self._accumulators[key].get(param.name)
        if known is not None and not isinstance(known, Variable):
            return known
        full_name = unique_name.generate(f"{param.name}_{key}") if known is None else known.name
        initializer = fill_value if isinstance(fill_value, Initializer) else Constant(fill_value)
        made = new_state(full_name, param.shape if shape is None else shape, dtype or param.dtype, initializer)
        made.belong_to_optimizer, made._state_of = True, param
        if held := next((each for each in self._accumulators_holder if not each.startswith("learning_rate_")), None):
            if (value := restoring.take(self._accumulators_holder, full_name)) is not None:
                restoring.fill(made, value, full_name)
            elif self._doubts is not None and not param.stop_gradient and name not in self._slot_names():
                raise BadValue(f"The loaded optimizer state has {held!r}, but no {full_name!r}.")
        self._accumulators[key][param.name] = made
        return made

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        key = name if self._name is None else f"{self._name}_{name}"
        found = self._accumulators.get(key, {}).get(self._master_weights.get(param.name, param).name)
        if found is None:
            raise NotFound(f"The parameter {param.name!r} has no accumulator {name!r}.")
        return found

    _get_accumulator_master = _get_accumulator

    def _master(self, param: Tensor) -> Tensor:
        """What the update is computed on: a float32 copy of a half-precision parameter, under `multi_precision`."""
        if not self._multi_precision or param.dtype not in HALVES:
            return param
        if param.name not in self._master_weights:
            name = unique_name.generate(f"{param.name}_fp32_master")
            self._master_weights[param.name] = new_state(name, param.shape, dtypes.float32, CopyOf(param))
        return self._master_weights[param.name]

    def _state(self, param: Tensor, options: Options) -> tuple[Tensor, ...]:
        state = self._states.get(param)
        if state is None:
            self._refuse_idle_settings(options)
            owner, slots = self._master(param), self._slots(param, options)
            if slots and self._by_name.setdefault(param.name, param) is not param and not isinstance(param, Variable):
                raise InvalidArgument(f"Two parameters are named {param.name!r}, so their state cannot be told apart.")
            state = self._states[param] = tuple(
                self._add_accumulator(slot.name, owner, slot.dtype, slot.fill, slot.shape) for slot in slots
            )
        return state

    def _owners(self) -> Tensors:
        """The parameters in the order of their layers. A program's are those that `minimize` gave state."""
        updated = {param.name: param for param in beside.variables(self._states)}
        if not updated:
            return self._all_parameters()
        order = self._all_parameters() or next(iter(updated.values())).block.program.all_parameters()
        return [updated[param.name] for param in order if param.name in updated]

    def get_opti_var_name_list(self) -> list[str]:
        """The names of all accumulators."""
        return [each.name for column in self._accumulators.values() for each in column.values()]

    def state_dict(self) -> dict[str, Any]:
        """The accumulators by name, with "master_weights" and "LR_Scheduler" where there are any."""
        state: dict[str, Any] = dict(self._accumulators_holder)
        restoring.note_saved(self._states)
        order = {self._master_weights.get(p.name, p).name: index for index, p in enumerate(self._owners())}
        for column in self._accumulators.values():
            state.update((column[owner].name, column[owner]) for owner in sorted(column, key=lambda n: order.get(n, 0)))
        if self._master_weights:
            state["master_weights"] = dict(self._master_weights)
        if callable(self._learning_rate):
            state["LR_Scheduler"] = self._learning_rate.state_dict()
        return state

    def _slot_names(self) -> list[str]:
        return [slot.name for param in self._owners()[:1] for slot in self._slots(param, {})]

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from saved state, also in a model that was built again and so has other names.

        State that does not fit raises, and changes nothing. Where only the next step can tell, that raises.
        """
        for program in {param.block.program for param in beside.variables(self._states)}:
            state_dict = migration.state_by_present_names(state_dict, program)
        saved = {key: value for key, value in state_dict.items() if key not in restoring.NO_ACCUMULATORS}
        masters, params = state_dict.get("master_weights") or {}, self._owners()
        homes = {param: group for group in self._groups() for param in group["params"]}
        slots = [name if self._name is None else f"{self._name}_{name}" for name in self._slot_names()]
        existing = {each.name: each for column in self._accumulators.values() for each in column.values()}
        owners, rest = restoring.by_owner(saved, slots, masters, existing)
        foreign = [key for key in rest if not key.startswith("learning_rate_")]
        if foreign and params and not owners and not self._goes_one_by_one():
            raise InvalidArgument(f"{type(self).__name__} has no use for the state {foreign[0]!r}.")
        matched = restoring.match(owners, params, slots)
        for param, owner in matched.items():
            restoring.require_shape(masters.get(owner, param), param.shape, owner, param.name)
            for key, slot in zip(slots, self._slots(param, homes.get(param, {})), strict=True):
                restoring.require_shape(owners[owner][key], slot.shape or param.shape, f"{owner}_{key}", param.name)
        holders = {self._master_weights.get(param.name, param).name for param in matched}
        covered = {each.name for key in slots for n, each in self._accumulators.get(key, {}).items() if n in holders}
        others = {name: restoring.take(rest, name) for name in existing if name not in covered}
        for name, value in others.items():
            if value is None:
                raise BadValue(f"The optimizer has the state {name!r}, but what is loaded lacks it.")
            restoring.require_shape(value, existing[name].shape, name, name)
        self._restore_schedule(state_dict)

        self._accumulators_holder = {}
        with mode.eager():
            for param, owner in matched.items():
                if owner in masters and self._master(param) is not param:
                    restoring.fill(self._master(param), masters[owner], owner)
                for key, accumulator in zip(slots, self._state(param, homes.get(param, {})), strict=True):
                    restoring.fill(accumulator, owners[owner][key], f"{owner}_{key}")
            for name, value in others.items():
                restoring.fill(existing[name], value, name)
        self._accumulators_holder = rest
        self._stale_masters = [param for param in beside.eager_tensors(params) if matched.get(param) not in masters]
        self._doubts = restoring.Doubts.about(params if slots else list(matched), matched)

    def _restore_schedule(self, state_dict: Mapping[str, Any]) -> None:
        schedule = self._learning_rate
        if not callable(schedule):
            return
        if state_dict.get("LR_Scheduler") is not None:
            schedule.set_state_dict(state_dict["LR_Scheduler"])
        elif not isinstance(schedule, LambdaDecay) and "global_step" not in state_dict:  # Paddle exempts these.
            raise BadValue(
                f'The optimizer follows a {type(schedule).__name__}, but the state has no "LR_Scheduler".',
                hint="To start the schedule anew, put its own state_dict() under that key.",
            )

    def _trust_loaded_state(self) -> None:
        """For a caller that knows the state just loaded to be this optimizer's own, and whole."""
        self._doubts = None

    def _whole_step(self, params: Iterable[Tensor]) -> contextlib.AbstractContextManager[None]:
        """Around an eager update of `params`, so that Ctrl-C waits for its end."""
        return interrupts.Held() if self._doubts is None and not self._stale_masters else self._first_step(list(params))

    @contextlib.contextmanager
    def _first_step(self, params: Tensors) -> Iterator[None]:
        """The first step after loading checks the state."""
        with interrupts.Held():
            if self._doubts is not None and params:
                self._doubts.settle(params)
            for param in self._stale_masters:  # The weights may have been loaded after a state without masters.
                if param.name in self._master_weights:
                    gradients_ops.copy_into_([self._master_weights[param.name]], [param])
            self._stale_masters = ()
            yield
            if params:
                self._doubts = None

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """`set_state_dict`, by its 1.x name."""
        self.set_state_dict(state_dict)

    load_state_dict = set_dict

    # Updating.

    def _regularizer(self, param: Tensor, default: Any) -> Any:
        own = getattr(param, "regularizer", None)
        return default if own is None else own

    def append_regularization_ops(self, parameters_and_grads: Pairs, regularization: Any = None) -> Pairs:
        """Add to each gradient that of its parameter's regularizer, or else of `regularization`."""
        result = []
        for param, grad in parameters_and_grads:
            regularizer = None if grad is None else self._regularizer(param, regularization)
            result.append((param, grad if regularizer is None else regularizer._add_to([grad], [param])[0]))
        return result

    def _penalized(self, batch: Batch, regularizer: WeightDecayRegularizer) -> Batch:
        return batch._replace(grads=regularizer._add_to(batch.grads, batch.params))

    def _default_regularizer(self, options: Options) -> Any:
        return as_regularizer(options["weight_decay"]) if "weight_decay" in options else self.regularization

    def _clipped(self, pairs: Pairs, options: Options) -> Pairs:
        clip = options.get("grad_clip", self._grad_clip)
        return pairs if clip is None or not self._clips else clip(pairs)

    def _apply(self, pairs: Pairs, options: Options) -> None:
        pairs = self._clipped(pairs, options)
        default, mixed = self._default_regularizer(options), self._multi_precision
        if self._goes_one_by_one():
            self._update_one_by_one(self.append_regularization_ops(pairs, default), options)
            return
        batches: dict[tuple[Any, ...], tuple[Tensors, Tensors, list[Any], Any]] = {}
        for param, grad in pairs:
            half, regularizer = mixed and param.dtype in HALVES, self._regularizer(param, default)
            # A program keeps the order of its operations, and the compiler joins its updates.
            penalty = regularizer if regularizer is None or isinstance(param, Variable) else regularizer._identity()
            key = rate_factor(param), penalty, half, self._variant(param, options)
            params, grads, states, _ = batches.get(key) or batches.setdefault(key, ([], [], [], regularizer))
            params.append(param)
            grads.append(grad)
            states.append(self._state(param, options))
        for (factor, _, _, variant), (params, grads, states, regularizer) in batches.items():
            self._update_batch(params, grads, self._scaled_rate(factor), states, options, variant, regularizer)

    def _update_batch(
        self, params: Tensors, grads: Tensors, rate: Tensor, states: Any, options: Options, variant: Any, penalty: Any
    ) -> None:
        targets = params
        if half := self._multi_precision and params[0].dtype in HALVES:
            targets, grads = list(map(self._master, params)), gradients_ops.cast_all(grads, dtype=dtypes.float32)
        batch = Batch(targets, grads, rate, list(zip(*states, strict=True)), options, variant)
        self._update(batch if penalty is None else self._penalized(batch, penalty))
        if half:
            gradients_ops.copy_into_(params, targets)

    def _keeps_gradients(self, options: Options) -> bool:
        """Whether the gradients of parameters without a regularizer of their own reach `_update` as they are."""
        clip, regularizer = options.get("grad_clip", self._grad_clip), self._default_regularizer(options)
        return clip is None and regularizer is None and not (self._multi_precision or self._goes_one_by_one())

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        if self._param_groups is None:
            raise BadSetting("This optimizer has no parameters to update.", hint="Pass it `model.parameters()`.")
        if type(self)._apply_optimize is not Optimizer._apply_optimize:
            with mode.eager():
                self._apply_optimize(None, None, with_gradients(self._all_parameters()))
            return
        work = [
            (with_gradients(group["params"], self._takes_rows and self._keeps_gradients(group)), group)
            for group in self._groups()
        ]
        with mode.eager(), self._whole_step(param for pairs, _ in work for param, _ in pairs):
            for pairs, group in work:
                if pairs:
                    self._apply(pairs, group)

    def backward(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameters: Iterable[Any] | None = None,
        no_grad_set: Iterable[Any] | None = None,
        callbacks: Sequence[Any] | None = None,
    ) -> Pairs:
        """Pair parameters with their gradients: new ones in a program, else those that `loss.backward()` left."""
        if not isinstance(loss, Tensor):
            raise WrongType(f"`loss` must be a tensor, but got {type(loss).__name__}.")
        if isinstance(parameters, str | Tensor):
            raise WrongType(f"The parameters must be given as a list, but got {parameters!r}.")
        chosen: list[Any] = list(parameters or self._all_parameters())
        if isinstance(loss, Variable):
            callbacks = [*(callbacks or ()), error_clip_callback]
            start = len(loss.block.operations)
            pairs: Pairs = append_backward(loss, chosen or None, no_grad_set, callbacks)
            if not dialect.current.is_chosen:
                join_earlier_gradients(loss, start, {param.name for param, _ in pairs})
            return pairs
        if not chosen and self._param_groups is None:
            raise BadSetting("This optimizer has no parameters to update.", hint="Pass it `model.parameters()`.")
        return with_gradients(chosen)

    def apply_gradients(self, params_grads: Iterable[tuple[Any, Any]]) -> list[Operation]:
        """Clip, regularize and update with these gradients. Returns a program's updates and their rates' scaling."""
        pairs = [(param, grad) for param, grad in params_grads if grad is not None and not param.stop_gradient]
        if not pairs:
            return []
        if not isinstance(pairs[0][0], Variable):
            with mode.eager(), self._whole_step(param for param, _ in pairs):
                self._apply_by_group(pairs)
            return []
        with optimizing(pairs[0][1].block.program) as block:
            before = len(block.operations)
            pairs.sort(key=lambda pair: pair[0].name)
            self._apply_by_group(pairs if self._grad_clip else append_gradient_clip_ops(pairs))
            added = block.operations[before:]
            rates = {name for each in added for name in each.input("LearningRate")}
            return [each for each in added if "ParamOut" in each.output_slots or not rates.isdisjoint(each.writes())]

    def _by_group(self, pairs: Pairs) -> Iterator[tuple[Pairs, Options]]:
        groups = self._groups()
        homes = {param.name: index for index, group in enumerate(groups) for param in group["params"]}
        for index, options in enumerate([*groups, {}] if len(groups) > 1 else groups):
            own = pairs if len(groups) == 1 else [p for p in pairs if homes.get(p[0].name, len(groups)) == index]
            if own:
                yield own, options

    def _apply_by_group(self, pairs: Pairs) -> None:
        for own, options in self._by_group(pairs):
            self._apply(own, options)

    def _apply_optimize(
        self, loss: Tensor | None, startup_program: Program | None, params_grads: Pairs, param_group_idx: int = 0
    ) -> list[Operation]:
        with beside.in_mode_of(loss, startup_program):
            return self.apply_gradients(params_grads)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameters: Iterable[Any] | None = None,
        no_grad_set: Iterable[Any] | None = None,
    ) -> tuple[list[Operation], Pairs]:
        """Add gradients and updates to the program of `loss`. Eagerly it is `step`: call `loss.backward()` first."""
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        return self._apply_optimize(loss, startup_program, pairs), pairs


def with_gradients(params: Iterable[Tensor], as_rows: bool = False) -> Pairs:
    """Each trainable eager parameter that has a gradient, with that gradient."""
    found = (
        (each, gradients.get(each, as_rows and getattr(each, "regularizer", None) is None))
        for each in params
        if not each.stop_gradient
    )
    return [pair for pair in found if pair[1] is not None]
