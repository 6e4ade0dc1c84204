"""Quantizing a trained model, with scales found on sample data."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import paddle
from paddle._core.checks import one_of
from paddle._core.descs import ProgramDesc
from paddle.base.ir_graph import Graph, IrGraph
from paddle.static.quantization import freezing, quantization_pass as passes, utils
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, Unimplemented
from paddlewheel.formats import export, model
from paddlewheel.ir import Program
from paddlewheel.runtime.scope import Scope, global_scope, scope_guard
from paddlewheel.transforms.quantization import calibration
from paddlewheel.transforms.quantization.editing import Editor, out_scale_name, scale_name

__all__ = ["PostTrainingQuantization", "PostTrainingQuantizationProgram"]


class PostTrainingQuantization:
    """Quantize the model in `model_dir`. The data comes from `data_loader`, `batch_generator` or `sample_generator`.

    No activations are kept, so `is_use_cache_file` and `cache_dir` are hints, as is `learning_rate`.
    """

    def __init__(
        self,
        executor: Any,
        model_dir: str | None,
        scope: Scope | None = None,
        model_filename: str | None = None,
        params_filename: str | None = None,
        batch_generator: Callable[[], Iterable[Any]] | None = None,
        sample_generator: Callable[[], Iterable[Any]] | None = None,
        data_loader: Any = None,
        batch_size: int = 10,
        batch_nums: int | None = None,
        algo: str = "KL",
        hist_percent: float = 0.99999,
        quantizable_op_type: Sequence[str] = [],
        round_type: str = "round",
        learning_rate: float = 0.001,
        is_full_quantize: bool = False,
        bias_correction: bool = False,
        activation_bits: int = 8,
        weight_bits: int = 8,
        activation_quantize_type: str = "range_abs_max",
        weight_quantize_type: str = "channel_wise_abs_max",
        onnx_format: bool = False,
        freeze_model: bool = True,
        optimize_model: bool = False,
        is_use_cache_file: bool = False,
        skip_tensor_list: Sequence[str] | None = None,
        same_scale_tensor_list: Sequence[Sequence[str]] | None = None,
        cache_dir: str | None = None,
        scale_dict: Mapping[str, float] | None = None,
        return_graph: bool = False,
        deploy_backend: str | None = None,
    ) -> None:
        one_of(algo, calibration.ALGORITHMS, "algo")
        one_of(round_type, ("round",), "round_type")
        one_of(activation_quantize_type, ("range_abs_max", "moving_average_abs_max"), "activation_quantize_type")
        for name, value in {
            "bias_correction": bias_correction,
            "optimize_model": optimize_model,
            "deploy_backend": deploy_backend,
        }.items():
            if value:
                raise Unimplemented(f"`{name}` is not supported, but it is {value!r}.")
        if data_loader is None and batch_generator is None and sample_generator is None:
            raise InvalidArgument("Calibration needs `data_loader`, `batch_generator` or `sample_generator`.")
        self._executor, self._scope = executor, scope or global_scope()
        self._files = model_dir, model_filename, params_filename
        self._loader = batch_generator if data_loader is None else data_loader
        self._samples, self._batch_size, self._batch_nums = sample_generator, batch_size, batch_nums or None
        self._algo = algo, activation_bits, hist_percent, onnx_format
        weighted, others = utils._weight_supported_quantizable_op_type, utils._act_supported_quantizable_op_type
        self._types = [*weighted, *others] if is_full_quantize else list(quantizable_op_type or weighted)
        for type_ in self._types:
            one_of(type_, dict.fromkeys([*weighted, *others]), "quantizable_op_type")
        where = self._scope, executor.place
        self._passes: list[Any] = [
            (passes.QuantizationTransformPassV2 if onnx_format else passes.QuantizationTransformPass)(
                *where,
                weight_bits,
                activation_bits,
                activation_quantize_type,
                weight_quantize_type,
                quantizable_op_type=[each for each in self._types if each in weighted],
            ),
            (passes.AddQuantDequantPassV2 if onnx_format else passes.AddQuantDequantPass)(
                *where, quant_bits=activation_bits, quantizable_op_type=[each for each in self._types if each in others]
            ),
            passes.OutScaleForInferencePass(self._scope),
        ]
        if freeze_model:
            self._passes.append((freezing.QuantWeightPass if onnx_format else freezing.QuantizationFreezePass)(*where))
        self._skipped, self._alike = set(skip_tensor_list or ()), same_scale_tensor_list or ()
        self._known, self._return_graph = dict(scale_dict or {}), return_graph
        self._program: Program | None = None

    def _load(self) -> Program:
        """The program with its inputs and outputs marked. Its parameters are in the scope."""
        folder, graph, parameters = self._files
        with scope_guard(self._scope):
            return paddle.static.load_inference_model(
                folder, self._executor, model_filename=graph, params_filename=parameters
            )[0]

    def _feeds(self, program: Program) -> Iterator[Mapping[str, Any]]:
        names = program.marked_names("feed")
        if self._loader is None:
            feeder = paddle.base.DataFeeder(names, self._executor.place, program)
            yield from map(feeder.feed, paddle.batch(self._samples, self._batch_size)())
            return
        for batch in self._loader() if callable(self._loader) else self._loader:
            parts = list(batch) if isinstance(batch, list | tuple) else [batch]
            yield parts[0] if isinstance(parts[0], Mapping) else dict(zip(names, parts, strict=False))

    def _calibrate(self, editor: Editor) -> dict[str, float]:
        program = editor.block.program
        names: dict[str, None] = {}
        for operation in editor.walk():
            inputs = utils._get_op_input_var_names(operation)
            if not self._skipped.isdisjoint(inputs):
                operation._set_attr("skip_quant", True)
            watched = utils._get_op_output_var_names(operation) + inputs * (operation.type in self._types)
            names.update({each.name: None for each in editor.floats(watched) if not each.persistable})

        if isinstance(self._loader, Iterator):  # Histograms read the data twice.
            self._loader = list(itertools.islice(self._loader, self._batch_nums))

        def batches() -> Iterator[dict[str, Any]]:
            for feed in itertools.islice(self._feeds(program), self._batch_nums):
                yield dict(zip(names, self._executor.run(program, feed, list(names), scope=self._scope), strict=True))

        found = calibration.thresholds(batches, *self._algo)
        if names and not found:
            raise InvalidArgument("The calibration data has no batches.")
        for group in self._alike:
            if unknown := [name for name in group if name not in found]:
                raise InvalidArgument(f"`same_scale_tensor_list` must name activations, but it holds {unknown}.")
            found.update(dict.fromkeys(group, max(map(found.__getitem__, group))))
        return {**found, **self._known}

    def quantize(self) -> Any:
        """Calibrate and quantize, and return the program, or the graph if `return_graph` was set."""
        graph = IrGraph(Graph(ProgramDesc(self._load())), for_test=True)
        editor = Editor(graph.graph.program, self._scope, self._executor.place, is_test=True)
        for name, threshold in self._calibrate(editor).items():
            value = np.full(1, threshold, editor.block.var(name).dtype.numpy)
            for scale in (scale_name(name), scale_name(f"{name}.quant_dequant"), out_scale_name(name)):
                utils.set_variable_data(self._scope, editor.place, scale, value)
        for each in self._passes:
            each.apply(graph)
        self._program = graph.to_program()
        return graph if self._return_graph else self._program

    def _quantized(self) -> Program:
        if self._program is None:
            raise PreconditionNotMet("There is no quantized model yet.", "Call quantize() first.")
        return self._program

    def save_quantized_model(
        self, save_model_path: str, model_filename: str | None = None, params_filename: str | None = None
    ) -> None:
        """Write `model.pdmodel` and `model.pdiparams` in that folder, or both under the stem of `model_filename`."""
        stem = (model_filename or "model").removesuffix(".pdmodel")
        one_of(params_filename, (None, f"{stem}.pdiparams"), "params_filename")
        found = model.Model.of(self._quantized(), self._scope.read)
        model.write_model(found, os.path.join(save_model_path, stem), ["pdmodel"])


class PostTrainingQuantizationProgram(PostTrainingQuantization):
    """The same for a program whose parameters are in `scope`. Freezing overwrites its weights there."""

    def __init__(
        self,
        executor: Any,
        program: Program,
        feed_list: Sequence[Any] | None = None,
        fetch_list: Sequence[Any] | None = None,
        scope: Scope | None = None,
        *args: Any,
        quantizable_op_type: Sequence[str] = ["conv2d", "depthwise_conv2d", "mul"],
        return_graph: bool = True,
        **options: Any,
    ) -> None:
        if not feed_list or not fetch_list:
            raise InvalidArgument("`feed_list` and `fetch_list` must name the inputs and the outputs of the program.")
        options.update(quantizable_op_type=quantizable_op_type, return_graph=return_graph)
        super().__init__(executor, None, scope, None, None, *args, **options)
        names = ([getattr(each, "name", each) for each in side] for side in (feed_list, fetch_list))
        self._source = export.inference_program(program, *names)

    def _load(self) -> Program:
        return self._source
