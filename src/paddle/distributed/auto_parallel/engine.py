"""`Engine`: training, evaluation and prediction of one model, on however many ranks there are."""

from __future__ import annotations

import functools
import os
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

import paddle
from paddle.base.incubate.checkpoint.auto_checkpoint import fit_epochs
from paddle.distributed import fleet
from paddle.distributed.auto_parallel import api
from paddle.distributed.auto_parallel.dist_context import get_default_distributed_context
from paddle.distributed.auto_parallel.dist_saver import DistributedSaver
from paddle.distributed.auto_parallel.strategy import Strategy, Switches
from paddle.distributed.fleet.base.distributed_strategy import LOSS_SCALING, casting_of
from paddle.distributed.fleet.optimizers import Sharded
from paddle.distributed.parallel import DataParallel, gloo_barrier, init_parallel_env
from paddle.hapi import callbacks as stock
from paddle.hapi.loop import Batches, Calls, Trainer
from paddle.hapi.steps import EagerSteps, Outcome
from paddle.optimizer.wrappers import GradientMergeOptimizer, innermost
from paddle.static import InputSpec
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, Unimplemented, WrongType, of_type
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import beside, mode
from paddlewheel.ir import Variable as Variable
from paddlewheel.parallel import sharding, transfers
from paddlewheel.runtime.scope import Scope, global_scope
from paddlewheel.values.tensor import Tensor, as_parameter


def _specs(given: Any) -> list[InputSpec]:
    specs = as_list(given)
    if not all(isinstance(each, InputSpec) for each in specs):
        raise WrongType(f"Expected InputSpecs, but got {given!r}.")
    if any(each.name is None for each in specs):
        raise InvalidArgument(f"Each InputSpec needs a name, but got {specs}.")
    return specs


def _make_eager(model: Any) -> None:
    """Give a model that was built in static mode tensors in place of its variables, with their starting values."""
    stores = [store for layer in model.sublayers(include_self=True) for store in (layer._parameters, layer._buffers)]
    variables = {each.name: each for store in stores for each in beside.variables(store.values())}
    if not variables:
        return
    scope, tensors = Scope(), {}
    paddle.static.Executor().run(mode.startup_program(), scope=scope)
    with mode.eager():
        for name, variable in variables.items():
            slot: Any = global_scope().find_var(name) or scope.find_var(name)
            tensor = tensors[name] = as_parameter(paddle.to_tensor(np.array(slot.get_tensor())), name)
            for key in ("stop_gradient", "regularizer", "need_clip", "optimize_attr"):
                setattr(tensor, key, getattr(variable, key, getattr(tensor, key)))
            if hasattr(variable, "_spread"):
                api.shard_tensor(tensor, *variable._spread)
    for layer in model.sublayers(include_self=True):
        for key, each in [*layer._parameters.items(), *layer._buffers.items()]:
            if each is not None and each.name in tensors:
                setattr(layer, key, tensors[each.name])


def _batches(
    data: Any, split: int | None, size: int | None, limit: int | None, collate: Any, drop_last: bool = False
) -> Batches:
    if data is not None:
        data = paddle.io.DataLoader(data, batch_size=size, drop_last=drop_last and bool(size), collate_fn=collate)
    return Batches(data, limit, split)


class _RankSteps(EagerSteps):
    """The steps of `paddle.Model`, for a network whose results may be split among the ranks."""

    loss_scale = 1
    _unsaved = ("network", "optimizer", "loss_scale")  # Set for each batch.

    def _outputs(self, phase: str, inputs: Sequence[Tensor]) -> list[Any]:
        outputs = super()._outputs(phase, inputs)
        return [sharding.whole(each) for each in outputs] if phase == "eval" else outputs

    def _objective(self, losses: list[Tensor]) -> Any:
        total = paddle.add_n([each.sum() for each in losses])
        return super()._objective([total if self.loss_scale == 1 else total * self.loss_scale])


class Engine(Trainer):
    """Serial on one rank. On several it is data parallel, or sharded if the model calls `shard_tensor`.

    Batch sizes are those of the whole job, and all ranks get the same results. The model runs eagerly in either mode.
    Given `inputs_spec` and `labels_spec`, by name or in second and third place, this is the engine of mid-2022.
    """

    _first_epoch, _reports_mean_loss = 1, True
    _unsaved = ("_network", "inputs_spec")

    def __init__(
        self,
        model: Any = None,
        loss: Any = None,
        optimizer: Any = None,
        metrics: Any = None,
        cluster: Any = None,
        strategy: Any = None,
        *,
        inputs_spec: Any = None,
        labels_spec: Any = None,
    ) -> None:
        if any(isinstance(each, InputSpec) for each in as_list(loss)):
            inputs_spec, labels_spec, cluster, strategy = loss, optimizer or labels_spec, metrics, cluster or strategy
            loss = optimizer = metrics = None
        of_type(model, paddle.nn.Layer, "a paddle.nn.Layer", "model")
        self._early = inputs_spec is not None
        self.model, self.cluster = model, cluster
        self.inputs_spec, self.labels_spec = _specs(inputs_spec), _specs(labels_spec)
        self.strategy = strategy or (fleet.DistributedStrategy() if self._early else Strategy())
        self._switches = Switches.of(self.strategy)
        if self._switches.sharding_stage > 2:
            raise Unimplemented("The strategy of sharding at stage 3 is not supported.")
        self._loss, self._optimizer, self._metrics = loss, optimizer, as_list(metrics)
        self._network: Any = None  # What is called, once the first batch has shown how the model is spread.
        self._gradient_scale = self._switches.gradient_scale
        self._stepper: Any = None
        self._group, self._saver = init_parallel_env(), DistributedSaver()
        if self._switches.seed is not None:
            for seed in (paddle.seed, np.random.seed, random.seed):
                seed(self._switches.seed + self._group.rank)
        _make_eager(model)
        self._casting: dict[str, Any] = {}
        self._scaler: Any = None
        if amp := self._switches.amp:
            self._casting = casting_of(amp) | {"use_promote": amp.get("use_promote", True)}
            if self._casting["dtype"] == "float16" and paddle.amp.is_float16_supported():
                self._scaler = paddle.amp.GradScaler(**{key: amp[key] for key in LOSS_SCALING})

    def prepare(self, *args: Any, **kwargs: Any) -> None:
        """Either `(optimizer, loss, gradient_scale, metrics, all_ranks)`, or since late 2022
        `(inputs_spec, labels_spec)`.
        """
        (self._prepare_early if self._early else self._prepare_specs)(*args, **kwargs)

    def _prepare_early(
        self,
        optimizer: Any = None,
        loss: Any = None,
        gradient_scale: bool = True,
        metrics: Any = None,
        all_ranks: bool = False,
    ) -> None:
        self._optimizer = optimizer
        self._loss = loss
        self._gradient_scale = gradient_scale
        self._metrics = as_list(metrics)

    def _prepare_specs(self, inputs_spec: Any = None, labels_spec: Any = None, *, mode: str | None = None) -> None:
        self.inputs_spec, self.labels_spec = _specs(inputs_spec), _specs(labels_spec)

    def _start(self, inputs: Sequence[Tensor]) -> None:
        before = get_default_distributed_context().annotations
        self.model.eval()
        with paddle.no_grad():
            self.model(*inputs)
        annotated = get_default_distributed_context().annotations > before or any(
            map(sharding.is_sharded, self.model.parameters())
        )
        self._network = self.model if annotated or self._group.nranks == 1 else DataParallel(self.model)

    def _updater(self) -> Any:
        if self._optimizer is None or self._loss is None:
            raise PreconditionNotMet("Training needs an optimizer and a loss.")
        if self._stepper is None:
            inner = innermost(self._optimizer)
            if not inner._all_parameters():
                inner._parameter_list = inner._param_groups = self.model.parameters()
            stepper: Any = Sharded(self._optimizer, self._group) if self._switches.sharding_stage else self._optimizer
            self._stepper = GradientMergeOptimizer(stepper, **merge) if (merge := self._switches.merge) else stepper
        return self._stepper

    def _prepared(self, phase: str) -> _RankSteps:
        steps = _RankSteps(self.model, None, self._loss, [] if phase == "train" else self._metrics)
        if self._casting:  # Weights and their gradients stay in float32, as `use_master_grad` asks.
            steps.casting, steps.scaler = functools.partial(paddle.amp.auto_cast, **self._casting), self._scaler
        return steps

    def _step(self, steps: Any, phase: str, batch: Any, source: Batches, step: int, seen: int) -> tuple[Outcome, int]:
        """Only in training do ranks take a share of a batch."""
        fields = [paddle.to_tensor(each) for each in (batch.values() if isinstance(batch, dict) else as_list(batch))]
        count = source.inputs or len(self.inputs_spec) or max(len(fields) - 1, 1)
        size, ranks = len(fields[0]), self._group.nranks
        if not self.inputs_spec:
            self.inputs_spec = [
                InputSpec([None, *x.shape[1:]], x.dtype, f"input{i}") for i, x in enumerate(fields[:count])
            ]
        if self._network is None:
            self._start(fields[:count])
        steps.optimizer = self._updater() if phase == "train" else None
        shared = phase == "train" and self._network is not self.model
        if shared:
            if size % ranks:
                raise InvalidArgument(f"{ranks} ranks cannot share a batch of {size} equally.")
            fields = [each.chunk(ranks)[self._group.rank] for each in fields]
            steps.network, steps.loss_scale = self._network, 1 if self._gradient_scale else ranks
        outcome = steps.run(phase, fields[:count], fields[count:])
        if shared:
            own = [float(each.mean()) for each in outcome.losses]
            outcome.losses = np.mean(transfers.gather_objects(own, self._group.id), axis=0).tolist()
        return outcome, size

    def _epochs(self, epochs: int, others: list[Any]) -> Iterable[int]:
        if self._group.nranks > 1:  # A checkpoint has the first rank's state, and others may hold a part of their own.
            return range(epochs)

        def state() -> Iterator[Any]:  # Read only if checkpoints are on: otherwise the first batch makes the updater.
            yield from (self.model, self._optimizer, self._updater(), self._scaler, *others)

        return fit_epochs(epochs, state())

    def fit(self, train_data: Any, *args: Any, **kwargs: Any) -> Any:
        """Train. The early form takes `(batch_size, epochs, steps_per_epoch)` and returns each step's list of losses.

        The later one takes `(train_sample_split, batch_size, epochs, steps_per_epoch, log_freq, save_dir, save_freq,
        valid_data, valid_sample_split, valid_freq, valid_steps, collate_fn, callbacks, verbose)` and
        returns a `History`.
        """
        with mode.eager():
            if self._early:
                return self._fit(train_data, None, *args, **{"verbose": 0, **kwargs}).steps
            return self._fit(train_data, *args, **kwargs)

    def _fit(
        self, data: Any, train_sample_split: int | None = None, batch_size: int | None = 1, epochs: int = 1,
        steps_per_epoch: int | None = None, log_freq: int = 10, save_dir: str | None = None, save_freq: int = 1,
        valid_data: Any = None, valid_sample_split: int | None = None,
        valid_freq: int = 1, valid_steps: int | None = None,
        collate_fn: Callable[..., Any] | None = None, callbacks: Any = None, verbose: int = 2,
    ) -> History:  # fmt: skip
        source = _batches(data, train_sample_split, batch_size, steps_per_epoch, collate_fn, drop_last=True)
        held_out = _batches(valid_data, valid_sample_split, batch_size, valid_steps, collate_fn)
        history = History()
        defaults = stock.ProgBarLogger(log_freq, verbose), stock.LRScheduler(), _Checkpoint(save_freq, save_dir)
        params = {"epochs": epochs, "steps": source.count(), "verbose": verbose, "batch_size": batch_size}
        call = Calls(self, [history, *as_list(callbacks)], *defaults, **params)
        self._train(source, call, epochs, held_out, valid_freq, save_dir)
        return history

    def evaluate(self, valid_data: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The mean loss and the metrics. The early form takes `(batch_size)`, and puts `eval_` before each key.

        The later one takes `(valid_sample_split, batch_size, steps, log_freq, collate_fn, callbacks, verbose)`.
        """
        if self._early:
            scores = self._evaluate(valid_data, None, *args, **{"verbose": 0, **kwargs})
            return {f"eval_{key}": value for key, value in scores.items()}
        return self._evaluate(valid_data, *args, **kwargs)

    def _evaluate(
        self, data: Any, valid_sample_split: int | None = None, batch_size: int | None = 1, steps: int | None = None,
        log_freq: int = 10, collate_fn: Callable[..., Any] | None = None, callbacks: Any = None, verbose: int = 2,
    ) -> dict[str, Any]:  # fmt: skip
        call = Calls(self, callbacks, stock.ProgBarLogger(log_freq, verbose), verbose=verbose)
        with mode.eager():
            return self._score(_batches(data, valid_sample_split, batch_size, steps, collate_fn), call)

    def predict(self, test_data: Any, *args: Any, **kwargs: Any) -> list[list[Any]]:
        """Each step's list of outputs. The arguments are as for `evaluate`."""
        if self._early:
            return self._predict(test_data, None, *args, **{"verbose": 0, **kwargs})
        return self._predict(test_data, *args, **kwargs)

    def _predict(
        self, data: Any, test_sample_split: int | None = None, batch_size: int | None = 1, steps: int | None = None,
        collate_fn: Callable[..., Any] | None = None, callbacks: Any = None, verbose: int = 2,
    ) -> list[list[Any]]:  # fmt: skip
        call = Calls(self, callbacks, stock.ProgBarLogger(10, verbose), verbose=verbose)
        with mode.eager():
            return self._outputs(_batches(data, test_sample_split, batch_size, steps, collate_fn), call)

    def save(self, path: str, training: bool = True, mode: str | None = None) -> None:
        """Write `<path>_dist<rank>`: `.pdparams` and `.pdopt`, or without `training` a model for inference.

        Split tensors are saved whole, so any number of ranks can load them.
        """
        self._save(path, training)
        gloo_barrier()

    def _save(self, path: str, training: bool) -> None:
        with mode.eager(), sharding.gathered(self.model.parameters()):
            if not training:
                self.model.eval()
                paddle.jit.save(self.model, self._saver.prefix(path), self.inputs_spec or None)
                return
            states = {".pdparams": self.model.state_dict()}
            if self._optimizer is not None:
                own = paddle.utils.map_structure(
                    lambda x: x.numpy() if isinstance(x, Tensor) else x, self._updater().state_dict()
                )
                states[".pdopt"] = {
                    k: v for state in transfers.gather_objects(own, self._group.id) for k, v in state.items()
                }
            if self._scaler is not None:
                states[".pdscaler"] = self._scaler.state_dict()
            self._saver.save_state(path, states)

    def load(self, path: str, strict: bool = True, load_optimizer: bool = True) -> None:
        """Restore what `save` wrote, on any number of ranks."""
        with mode.eager(), sharding.gathered(self.model.parameters()):
            needed = [".pdparams", *[".pdopt"] * (load_optimizer and self._optimizer is not None)]
            states = self._saver.load_state(path, needed, [".pdscaler"])
            own, saved = self.model.state_dict().keys(), states[".pdparams"].keys()
            if strict and own != saved:
                raise InvalidArgument(f"{path} lacks {sorted(own - saved)} and has no place for {sorted(saved - own)}.")
            if ".pdopt" in states:
                with sharding.gathered(paddle.utils.flatten(self._updater().state_dict())):
                    self._updater().set_state_dict(states[".pdopt"])
                if self._scaler is not None and ".pdscaler" in states:
                    self._scaler.load_state_dict(states[".pdscaler"])
            self.model.set_state_dict(states[".pdparams"])


class _Checkpoint(stock.Callback):
    def __init__(self, save_freq: int, save_dir: str | None) -> None:
        super().__init__()
        self.save_freq, self.save_dir = save_freq, save_dir

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.save_dir is not None and (epoch + 1) % self.save_freq == 0:
            self.model.save(os.path.join(self.save_dir, f"epoch{epoch}"))


class History(stock.Callback):
    """`history["loss"]` has each step's total loss, and `steps` each step's list of losses."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[list[float]] = []
        self.history: dict[str, list[Any]] = {"loss": []}

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        self.steps.append(logs["loss"])
        self.history["loss"].append(sum(logs["loss"]))

    def on_eval_end(self, logs: Any = None) -> None:
        for key in filter(logs.__contains__, self.params["metrics"]):
            self.history.setdefault(f"val_{key}", []).append(logs[key])

    def on_train_end(self, logs: Any = None) -> None:
        self.model = None  # Scripts pickle the history.
