"""`paddle.Model`."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import paddle
from paddle.base.incubate.checkpoint.auto_checkpoint import fit_epochs
from paddle.framework.io import load_together
from paddle.hapi import callbacks as stock
from paddle.hapi.loop import Batches, Calls, Trainer
from paddle.hapi.model_summary import summary
from paddle.hapi.steps import EagerSteps, Outcome, ProgramSteps
from paddle.io import DataLoader, Dataset, DistributedBatchSampler, IterableDataset
from paddle.metric import Metric
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, WrongType
from paddlewheel.core.nests import as_list
from paddlewheel.data.batches import arrays_in
from paddlewheel.dispatch import beside
from paddlewheel.formats import atomic
from paddlewheel.ir import Variable as Variable
from paddlewheel.parallel import job
from paddlewheel.values.handles import LoDTensor

to_list = as_list
_CASTING = {"level", "dtype", "custom_white_list", "custom_black_list", "use_promote"}


def as_loader(data: Any, batch_size: int, shuffle: bool = False, drop_last: bool = False, workers: int = 0) -> Any:
    """A loader of this rank's share of a data set. Anything else is taken to give batches already."""
    if isinstance(data, IterableDataset):
        return DataLoader(data, batch_size=batch_size, drop_last=drop_last, num_workers=workers)
    if not isinstance(data, Dataset):
        return data
    sampler = DistributedBatchSampler(data, batch_size, shuffle=shuffle, drop_last=drop_last)
    return DataLoader(data, batch_sampler=sampler, num_workers=workers)


def _rows(field: Any) -> int:
    return int((field.shape() if isinstance(field, LoDTensor) else field.shape)[0])


class Model(Trainer):
    """A network with its training loop. `inputs` and `labels` are `InputSpec`s, which static mode requires.

    Without `inputs`, the last field of each batch is the label. In a job of several ranks, each trains on its share.
    """

    _unsaved = ("_seen_inputs",)

    def __init__(self, network: Any, inputs: Any = None, labels: Any = None) -> None:
        self.network, self.stop_training, self.mode = network, False, "train"
        self._inputs = as_list(list(inputs.values()) if isinstance(inputs, dict) else inputs)
        self._labels = as_list(labels)
        self._is_static = bool(beside.variables(network.parameters()))
        if self._is_static and not self._inputs:
            raise WrongType("In static mode, `inputs` must describe the network's inputs with InputSpecs.")
        self._seen_inputs: list[Any] = []
        self._optimizer: Any = None
        self._loss: Any = None
        self._scaler: Any = None
        self._metrics: list[Metric] = []
        self._steps: Any = None if self._is_static else EagerSteps(network, None, None, [])

    def parameters(self, *args: Any, **kwargs: Any) -> Any:
        return self.network.parameters(*args, **kwargs)

    def prepare(
        self,
        optimizer: Any = None,
        loss: Callable[..., Any] | None = None,
        metrics: Metric | Sequence[Metric] | None = None,
        amp_configs: str | Mapping[str, Any] | None = None,
    ) -> None:
        """Set what `fit` needs. `amp_configs` is a level, or arguments of `auto_cast` and `GradScaler`."""
        if not (loss is None or callable(loss)) or not all(isinstance(each, Metric) for each in as_list(metrics)):
            raise WrongType(f"`loss` must be callable and `metrics` must be Metrics, but got {loss!r} and {metrics!r}.")
        self._optimizer, self._loss, self._metrics = optimizer, loss, as_list(metrics)
        amp = {"level": amp_configs} if isinstance(amp_configs, str) else dict(amp_configs or {"level": "O0"})
        casting = {"level": "O1"} | {key: amp.pop(key) for key in _CASTING & amp.keys()}
        mixed, network = casting["level"] != "O0", self.network
        if job.world_size() > 1 and optimizer is not None:
            paddle.distributed.init_parallel_env()
            if self._is_static:
                optimizer = paddle.distributed.fleet.distributed_optimizer(optimizer)
            elif not isinstance(network, paddle.DataParallel):
                network = paddle.DataParallel(network)
        if self._is_static and mixed:
            lists = paddle.static.amp.CustomOpLists(
                *(casting.pop(f"custom_{k}_list", None) for k in ("white", "black"))
            )
            optimizer = paddle.static.amp.decorate(optimizer, lists, **casting, **amp)
        self._steps = (ProgramSteps if self._is_static else EagerSteps)(network, optimizer, loss, self._metrics)
        if self._is_static:
            self._steps.build(self._inputs, self._labels)
        elif mixed:
            if casting["level"] == "O2":
                paddle.amp.decorate(self.network, optimizer, "O2", casting.get("dtype", "float16"))
            self._scaler = self._steps.scaler = paddle.amp.GradScaler(casting.get("dtype") != "bfloat16", **amp)
            self._steps.casting = functools.partial(paddle.amp.auto_cast, **casting)  # type: ignore[arg-type]

    def _prepared(self, phase: str) -> Any:
        if self._steps is None or (phase == "train" and None in (self._optimizer, self._loss)):
            raise PreconditionNotMet("Call `prepare` first; training needs an optimizer and a loss.")
        return self._steps

    def _run(self, phase: str, inputs: Any, labels: Any = None, update: bool = True) -> Outcome:
        steps = self._prepared(phase)
        self.mode, self._seen_inputs = phase, as_list(inputs)
        return steps.run(phase, as_list(inputs), as_list(labels), update)

    def _reported(self, outcome: Outcome) -> Any:
        scores = self._steps.score(outcome)
        return (outcome.losses, scores) if scores and outcome.losses else scores or outcome.losses

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Train on one batch. Returns the losses, and the batch's metrics too if there are any."""
        return self._reported(self._run("train", inputs, labels, update))

    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """As `train_batch`, without training."""
        return self._reported(self._run("eval", inputs, labels))

    def predict_batch(self, inputs: Any) -> list[Any]:
        """The network's outputs, as arrays."""
        return self._run("predict", inputs).outputs

    def _split(self, batch: Any) -> tuple[list[Any], list[Any]]:
        arrays = arrays_in(batch)
        count = len(self._inputs) or max(len(arrays) - (len(self._labels) or 1), 1)
        return arrays[:count], arrays[count:]

    def _step(self, steps: Any, phase: str, batch: Any, source: Batches, step: int, seen: int) -> tuple[Outcome, int]:
        inputs, labels = self._split(batch)
        update = (step + 1) % source.group == 0 or step + 1 == source.count()
        outcome = self._run(phase, inputs, [] if phase == "predict" else labels, update)
        size = _rows(inputs[0]) * job.world_size()
        if phase == "train":
            return outcome, size
        if job.world_size() > 1 and hasattr(getattr(source.loader, "batch_sampler", None), "nranks"):
            return _from_all_ranks(outcome, min(len(source.loader.dataset) - seen, size)), size
        return outcome, _rows(inputs[0])

    def _epochs(self, epochs: int, others: list[Any]) -> Iterable[int]:
        return fit_epochs(epochs, [self.network, self._optimizer, self._scaler, *others])

    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Any = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Train on a data set or loader for `epochs`, or for `num_iters` steps. `batch_size` may be a pair."""
        if train_data is None:
            raise InvalidArgument("`train_data` must be a data set or a loader, but it is None.")
        sizes = as_list(batch_size)
        source = Batches(
            as_loader(train_data, sizes[0], shuffle, drop_last, num_workers), group=accumulate_grad_batches
        )
        held_out, steps = Batches(as_loader(eval_data, sizes[-1], workers=num_workers)), source.count()
        if num_iters is not None and steps:
            epochs = -(-num_iters // steps)
        defaults = (
            stock.ProgBarLogger(log_freq, verbose),
            stock.ModelCheckpoint(save_freq, save_dir),
            stock.LRScheduler(),
        )
        call = Calls(self, callbacks, *defaults, epochs=epochs, steps=steps, verbose=verbose, batch_size=sizes[0])
        self._train(source, call, epochs, held_out, eval_freq, save_dir, num_iters)

    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Any = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """Each metric over the data, and as "loss" that of the last batch, as in Paddle."""
        call = Calls(self, callbacks, stock.ProgBarLogger(log_freq, verbose), verbose=verbose)
        return self._score(Batches(as_loader(eval_data, batch_size, workers=num_workers), num_iters), call)

    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Any = None,
    ) -> list[Any]:
        """For each output of the network, its batches or, with `stack_outputs`, one array."""
        call = Calls(self, callbacks, stock.ProgBarLogger(1, verbose), verbose=verbose)
        outputs = self._outputs(Batches(as_loader(test_data, batch_size, workers=num_workers)), call)
        return [np.vstack(each) if stack_outputs else each for each in zip(*outputs, strict=True)]

    def _states(self) -> dict[str, tuple[Callable[[], Any], Callable[[Any], None]]]:
        """How to read and write what goes into the file with each ending."""
        if self._steps is None:
            self.prepare()
        states = {".pdparams": (self._steps.weights, self._steps.set_weights)}
        if self._optimizer is not None:
            states[".pdopt"] = self._steps.optimizer_state, self._steps.set_optimizer_state
        if self._scaler is not None:
            states[".pdscaler"] = self._scaler.state_dict, self._scaler.load_state_dict
        return states

    def save(self, path: str, training: bool = True) -> None:
        """Write `path.pdparams` and `path.pdopt`, all or nothing. Without `training`, write an inference model."""
        folder, name = os.path.split(os.fspath(path))
        if not name:
            raise InvalidArgument(f"`path` must end in the start of a file's name, but it is {path!r}.")
        if job.rank() != 0:
            return
        if not training:
            self._export(path)
            return
        with atomic.saving(folder or ".") as transaction:
            for ending, (read, _) in self._states().items():
                with transaction.open(name + ending) as file:
                    paddle.save(read(), file)

    def _export(self, path: str) -> None:
        if self._is_static:
            self._states()
            steps = self._steps
            ends = steps.feeds["predict"], steps.fetches["predict"].outputs
            paddle.static.save_inference_model(path, *ends, steps.executor, program=steps.programs["predict"])
            return
        seen = [paddle.static.InputSpec([None, *np.shape(x)[1:]], x.dtype) for x in self._seen_inputs]
        if not self._inputs and not seen:
            raise PreconditionNotMet("The inputs are unknown. Give the Model `inputs`, or run a batch first.")
        paddle.jit.save(self.network, path, self._inputs or seen)

    def load(self, path: str, skip_mismatch: bool = False, reset_optimizer: bool = False) -> None:
        """Read what `save` wrote. With `skip_mismatch`, weights that are missing or have another shape are kept."""
        prefix = os.fspath(path).removesuffix(".pdparams").removesuffix(".pdopt")
        states = self._states()
        loaded = load_together(prefix, [".pdparams"] if reset_optimizer else list(states), return_numpy=True)
        weights = loaded.pop(".pdparams") if ".pdparams" in loaded else paddle.load(prefix + ".pdparams")
        matching = {}
        for key, own in self.network.state_dict().items():
            if key in weights and list(weights[key].shape) == list(own.shape):
                matching[key] = weights[key]
                continue
            found = f"the shape {list(weights[key].shape)}" if key in weights else "nothing"
            problem = f"{key!r} has the shape {list(own.shape)}, but {prefix}.pdparams has {found} for it."
            if not skip_mismatch:
                raise InvalidArgument(problem, hint="Pass skip_mismatch=True to load the rest.")
            warnings.warn(problem, stacklevel=2)
        for ending, state in {".pdparams": matching, **loaded}.items():
            states[ending][1](state)

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """Print a table of the layers, as `paddle.summary` does."""
        return summary(self.network, self._inputs if input_size is None else input_size, dtype)


def _all_gather(x: Any, nranks: int | None = None) -> Any:
    """The rows of every rank. Projects import this for their own metrics, and up to 2.4 they pass the world's size."""
    if nranks not in (None, size := paddle.distributed.get_world_size()):
        raise InvalidArgument(f"`nranks` must be the number of ranks, {size}, but it is {nranks}.")
    parts: list[Any] = []
    paddle.distributed.all_gather(parts, x)
    return paddle.concat(parts)


def _from_all_ranks(outcome: Outcome, rows: int) -> Outcome:
    """One turn's results in the data set's order, without the samples that only evened out the ranks' shares."""
    paddle.distributed.init_parallel_env()
    parts: list[Outcome] = []
    paddle.distributed.all_gather_object(parts, outcome)

    def joined(lists: Iterable[list[Any]]) -> list[Any]:
        return [np.concatenate([np.atleast_1d(x) for x in each])[:rows] for each in zip(*lists, strict=True)]

    losses = [np.mean(each, 0) for each in zip(*(part.losses for part in parts), strict=True)]
    states = [joined(each) for each in zip(*(part.states for part in parts), strict=True)]
    return Outcome(joined(part.outputs for part in parts), losses, states)
