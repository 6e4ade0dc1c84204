"""Quantizing a trained model, with the arguments and the files of 1.x."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.fluid import io
from paddle.static import quantization as modern
from paddlewheel.runtime.scope import Scope, scope_guard


class PostTrainingQuantization(modern.PostTrainingQuantization):
    def __init__(
        self,
        executor: Any = None,
        scope: Scope | None = None,
        model_dir: str | None = None,
        model_filename: str | None = None,
        params_filename: str | None = None,
        batch_generator: Any = None,
        sample_generator: Any = None,
        batch_size: int = 10,
        batch_nums: int | None = None,
        algo: str = "KL",
        quantizable_op_type: Sequence[str] = ["conv2d", "depthwise_conv2d", "mul"],
        is_full_quantize: bool = False,
        activation_bits: int = 8,
        weight_bits: int = 8,
        activation_quantize_type: str = "range_abs_max",
        weight_quantize_type: str = "channel_wise_abs_max",
        is_use_cache_file: bool = False,
        cache_dir: str = "./temp_post_training",
        **options: Any,
    ) -> None:
        super().__init__(
            executor,
            model_dir,
            scope,
            model_filename,
            params_filename,
            batch_generator,
            sample_generator,
            batch_size=batch_size,
            batch_nums=batch_nums,
            algo=algo,
            quantizable_op_type=quantizable_op_type,
            is_full_quantize=is_full_quantize,
            activation_bits=activation_bits,
            weight_bits=weight_bits,
            activation_quantize_type=activation_quantize_type,
            weight_quantize_type=weight_quantize_type,
            **options,
        )

    def save_quantized_model(
        self, save_model_path: str, model_filename: str | None = None, params_filename: str | None = None
    ) -> None:
        """Save as `fluid.io.save_inference_model` does."""
        program = self._quantized()
        targets = [program.global_block().var(name) for name in program.marked_names("fetch")]
        feeds = program.marked_names("feed")
        with scope_guard(self._scope):
            io.save_inference_model(
                save_model_path, feeds, targets, self._executor, program, model_filename, params_filename
            )
