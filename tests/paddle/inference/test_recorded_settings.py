"""What a predictor's settings and buffers report, against recordings of Paddle."""

from pathlib import Path

import numpy as np
from recording import Cases, as_script, started, wave

import paddle

cases = Cases(__file__, "2.6 3.3")


def switched(config, ask, *switches):
    """What the method `ask` answers at first and after each switch, which is a method's name and its arguments."""
    yield getattr(config, ask)()
    for name, *arguments in switches:
        getattr(config, name)(*arguments)
        yield getattr(config, ask)()


def saved(static):
    x = static.data("x", [None, 2])
    if hasattr(static, "layers"):
        static.io.save_inference_model("old", ["x"], [static.layers.fc(x, 2)], started(static))
    else:
        static.save_inference_model("model", [x], [static.nn.fc(x, 2)], started(static))


@cases()
def switches():
    config = paddle.inference.Config()
    yield switched(config, "cpu_math_library_num_threads", ["set_cpu_math_library_num_threads", 2])
    yield switched(config, "ir_optim", ["switch_ir_optim", False], ["switch_ir_optim"])
    yield switched(config, "glog_info_disabled", ["disable_glog_info"])
    yield switched(config, "specify_input_name", ["switch_specify_input_names"], ["switch_specify_input_names", False])
    yield switched(config, "use_gpu", ["disable_gpu"])
    yield config.gpu_device_id(), config.memory_pool_init_size_mb(), config.fraction_of_gpu_memory_for_pool()
    yield config.xpu_device_id(), config.shape_range_info_path(), config.model_from_memory()
    config.enable_mkldnn()
    yield switched(config, "mkldnn_enabled", ["disable_mkldnn"])
    config.disable_onnxruntime()
    yield config.onnxruntime_enabled()


@cases(releases="2.6")
def files():
    config = paddle.inference.Config()
    yield switched(config, "prog_file", ["set_prog_file", "a.pdmodel"])
    yield switched(config, "params_file", ["set_params_file", "a.pdiparams"])
    yield switched(config, "use_feed_fetch_ops_enabled", ["switch_use_feed_fetch_ops", False])
    native = config.to_native_config()
    yield native.prog_file, native.param_file, native.use_gpu


@cases(releases="3.3")
def new_settings():
    config = paddle.inference.Config()
    return switched(config, "new_ir_enabled", ["enable_new_ir", False]), config.tensorrt_optimization_level()


@cases()
def passes():
    config = paddle.inference.Config()
    builder = config.pass_builder()
    builder.set_passes(["fc_fuse_pass"])
    builder.append_pass("conv_bn_fuse_pass")
    builder.insert_pass(0, "is_test_pass")
    builder.delete_pass("fc_fuse_pass")
    return builder.all_passes(), builder.debug_string()


@cases()
def sizes_of_types():
    inference = paddle.inference
    return [
        inference.get_num_bytes_of_data_type(getattr(inference.DataType, each))
        for each in ("FLOAT32", "INT64", "INT32")
    ]


@cases(releases="1.8")
def buffers():
    core = paddle.fluid.core
    buffer = core.PaddleBuf(np.array([1.5, 2.5], "float32"))
    yield buffer.length(), buffer.empty(), buffer.float_data(), buffer.tolist("float32")
    buffer = core.PaddleBuf(np.array([3, 4, 5], "int64"))
    yield buffer.int64_data(), core.PaddleBuf(np.array([6], "int32")).int32_data()
    buffer.resize(32)
    yield buffer.length(), core.PaddleTensor(wave(2, 2), "x").as_ndarray()


@cases(as_script, "1.8")
def predictors_of_1_8(static):
    saved(static)
    core = static.core
    native = core.NativeConfig()
    native.model_dir, native.use_gpu = "old", False
    yield core.create_paddle_predictor(native).run([core.PaddleTensor(wave(1, 2))])[0].as_ndarray()
    config = core.AnalysisConfig("old")
    config.disable_gpu()
    config.switch_use_feed_fetch_ops(False)
    predictor = core.create_paddle_predictor(config)
    predictor.get_input_tensor("x").copy_from_cpu(wave(3, 2))
    predictor.zero_copy_run()
    yield predictor.get_output_tensor(predictor.get_output_names()[0]).copy_to_cpu(), predictor.get_input_tensor_shape()


@cases(as_script, "2.6")
def handles(static):
    saved(static)
    config = paddle.inference.Config()
    graph, weights = (Path(f"model.{suffix}").read_bytes() for suffix in ("pdmodel", "pdiparams"))
    config.set_model_buffer(graph, len(graph), weights, len(weights))
    predictor = paddle.inference.create_predictor(config)
    given = predictor.get_input_handle("x")
    given.reshape([3, 2])
    given.copy_from_cpu(wave(3, 2))
    given.set_lod([[0, 1, 3]])
    predictor.run()
    out = predictor.get_output_handle(predictor.get_output_names()[0])
    yield config.model_from_memory(), given.lod(), out.shape(), out.type().name, out.copy_to_cpu()
    predictor.clear_intermediate_tensor()
    predictor.try_shrink_memory()
    given.copy_from_cpu(wave(1, 2))
    given.set_lod([[0, 1]])
    predictor.run()
    yield out.copy_to_cpu()


test_as_recorded = cases.test()
