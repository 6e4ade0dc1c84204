"""The module paths of Paddle that are no file here. `importer.py` serves them."""

# 2.6 renamed `fluid` to `base`. A module that exists under only one of the two answers to both.
TWINS = {"paddle.fluid": "paddle.base", "paddle.base": "paddle.fluid"}

# For each package: a module, and the names under which the package gives that very module. A leading dot means the
# package. After a colon comes a function, which stands in for what was a module in 1.8.
ALIASES = {
    "paddle": {"paddle.reader.decorator:batch": "batch", "paddle.fluid.dygraph.complex_numbers:namespace": "complex"},
    "paddle.base": {
        "paddle._core.initializer": "initializer",
        ".layer_helper": "layer_helper_base",
        ".core": "libpaddle",
        "paddle._core.param_attr": "param_attr",
        "paddlewheel.core.unique_name": "unique_name",
    },
    "paddle.distributed.auto_parallel": {".": "static"},
    "paddle.distributed.fleet": {
        "paddle.distributed.auto_parallel": "auto",
        "paddle.distributed.launch": "launch",
        ".meta_parallel": "model",
    },
    "paddle.distributed.fleet.meta_optimizers": {
        ".": """dygraph_optimizer dygraph_optimizer.dygraph_sharding_optimizer
        dygraph_optimizer.hybrid_parallel_optimizer"""
    },
    "paddle.distributed.fleet.meta_parallel": {
        ".": "parallel_layers parallel_layers.random sharding sharding.group_sharded_optimizer_stage2"
    },
    "paddle.distribution": {
        ".discrete": "bernoulli binomial categorical geometric multinomial poisson",
        ".continuous": """beta cauchy chi2 continuous_bernoulli exponential gamma gumbel laplace lognormal normal
        student_t uniform""",
        ".multivariate": "dirichlet lkj_cholesky multivariate_normal",
        ".distribution": "exponential_family",
        ".derived": "independent transformed_distribution",
    },
    "paddle.fluid": {
        "paddle.base.core": "core_avx",
        "paddle.io.dataloader": "dataloader",
        "paddle.framework.random": "generator",
        "paddle.utils.install_check": "install_check",
        "paddle.nn.initializer.lazy_init": "lazy_init",
    },
    "paddle.fluid.contrib": {"paddle.static.amp": "mixed_precision", "paddle.incubate.asp": "sparsity"},
    "paddle.fluid.contrib.slim.quantization": {
        "paddle.static.quantization.quantization_pass": "quantization_pass",
        "paddle.static.quantization.utils": "utils",
    },
    "paddle.fluid.dygraph": {
        ".base": "backward_strategy tracer",
        "paddle.nn.layer.container": "container",
        ".jit": "io",
        "paddle.base.layer_helper": "layer_object_helper",
        "paddle.nn.layer.layers": "layers",
        "paddle.optimizer.decays": "learning_rate_scheduler",
    },
    "paddle.fluid.dygraph.dygraph_to_static": {"paddle.jit.dy2static.program_translator": "program_translator"},
    "paddle.incubate": {"paddle.fluid.contrib.layers": "layers", "paddle.sparse": "sparse"},
    "paddle.incubate.checkpoint": {
        "paddle.base.incubate.checkpoint.auto_checkpoint": "auto_checkpoint",
        "paddle.base.incubate.checkpoint.checkpoint_saver": "checkpoint_saver",
    },
    "paddle.incubate.hapi": {
        "paddle.hapi.callbacks": "callbacks",
        "paddle.io": "distributed",
        "paddle.hapi.model": "model",
        "paddle.hapi.model_summary": "model_summary",
    },
    "paddle.incubate.hapi.vision": {
        "paddle.vision.datasets": "datasets",
        "paddle.vision.image": "image",
        "paddle.vision.models": "models",
        "paddle.vision.ops": "ops",
    },
    "paddle.incubate.hapi.vision.transforms": {"paddle.vision.transforms.functional": "functional"},
    "paddle.incubate.optimizer": {
        "paddle.optimizer.wrappers": "gradient_merge lookahead recompute",
        "paddle.fluid.optimizer": "lars_momentum",
        "paddle.optimizer.lbfgs": "lbfgs",
        "paddle.optimizer.averaging": "modelaverage",
    },
    "paddle.jit.dy2static": {"paddle.jit.api": "utils_helper"},
    "paddle.nn.initializer": {
        ".": "assign bilinear constant dirac initializer kaiming normal orthogonal uniform xavier"
    },
    "paddle.nn.utils": {".reparameterizing": "spectral_norm_hook weight_norm_hook"},
    "paddle.optimizer": {
        ".adaptive": "adadelta adagrad rmsprop",
        ".adam": "adamax adamw lamb nadam radam",
        ".sgd": "asgd momentum rprop",
    },
    "paddle.quantization.imperative": {"paddle.quantization.fusing": "fuse_utils"},
    "paddle.static": {
        "paddle.base.framework": "framework",
        "paddle.fluid.log_helper": "log_helper",
        "paddle.incubate.asp": "sparsity",
    },
    "paddle.static.amp": {".decorator": "fp16_lists fp16_utils"},
    "paddle.utils": {
        ".decorators": "lazy_import",
        "paddle.fluid.profiler": "profiler",
        "paddlewheel.core.unique_name": "unique_name",
    },
    "paddle.vision.datasets": {".published": "cifar flowers mnist voc2012"},
    "paddle.vision.models": {
        ".inception": "inceptionv3",
        ".classic": "lenet vgg",
        ".mobilenet": "mobilenetv1 mobilenetv2 mobilenetv3",
    },
}

# Modules that stand for the submodules over which Paddle spreads their members. Importing one of those leaves a member
# of the same name in place, as in Paddle, where a function is often called like the module that it comes from.
SUBMODULES = {
    "paddle.audio.backends": "backend init_backend wave_backend",
    "paddle.audio.datasets": "dataset esc50 tess",
    "paddle.audio.features": "layers",
    "paddle.distributed.communication": "reduce",
    "paddle.fluid.contrib.layers": "metric_op",
    "paddle.fluid.dygraph.amp": "auto_cast loss_scaler",
    "paddle.incubate.asp": "asp supported_layer_list utils",
    "paddle.incubate.autograd": "primapi primx",
    "paddle.incubate.nn.functional": """fused_bias_act fused_dot_product_attention fused_dropout_add fused_layer_norm
        fused_matmul_bias fused_rms_norm fused_rotary_position_embedding fused_transformer swiglu
        variable_length_memory_efficient_attention""",
    "paddle.incubate.operators": """graph_khop_sampler graph_reindex graph_sample_neighbors graph_send_recv
        softmax_mask_fuse softmax_mask_fuse_upper_triangle""",
    "paddle.incubate.optimizer.functional": "bfgs lbfgs",
    "paddle.incubate.tensor": "math",
    "paddle.io.dataloader": "worker",
    "paddle.nn.attention": "sdpa",
    "paddle.nn.functional": "distance sdpa sparse_attention",
    "paddle.nn.layer": "distance",
    "paddle.nn.quant.qat": "conv linear",
    "paddle.quantization": "ptq qat wrapper",
    "paddle.quantization.observers": "abs_max groupwise",
    "paddle.quantization.quanters": "abs_max",
    "paddle.text.datasets": "conll05 imdb imikolov movielens uci_housing wmt14 wmt16",
    "paddle.utils": "deprecated",
    "paddle.vision.models": "alexnet googlenet",
}

# Modules of which Paddle had a second copy, or whose members moved. What the first lacks is taken from the second.
SUCCESSORS = {
    "paddle.base.framework": "paddle.base.core",
    "paddle.complex.tensor.linalg": "paddle.complex",
    "paddle.complex.tensor.manipulation": "paddle.complex",
    "paddle.complex.tensor.math": "paddle.complex",
    "paddle.device.cuda": "paddle.cuda",
    "paddle.fluid.dygraph.amp.auto_cast": "paddle.amp.auto_cast",
    "paddle.fluid.dygraph.base": "paddle.autograd",
    "paddle.fluid.dygraph.parallel": "paddle.distributed.parallel",
    "paddle.fluid.layers.ops": "paddle.fluid.layers",
    "paddle.fluid.layers.utils": "paddle.utils",
    "paddle.framework.io_utils": "paddle.fluid.io",
    "paddle.jit.api": "paddle.jit",
    "paddle.nn": "paddle.nn.utils",
    "paddle.nn.clip": "paddle.fluid.layers",
    "paddle.nn.layer.fused_transformer": "paddle.incubate.nn",
    "paddle.sparse.functional.activation": "paddle.sparse.nn.functional",
    "paddle.sparse.layer.activation": "paddle.sparse.nn",
    "paddle.tensor.fft": "paddle.fft",
    "paddle.tensor.layer_function_generator": "paddle.fluid.layers.layer_function_generator",
    "paddle.tensor.ops": "paddle.nn.functional",
    "paddle.tensor.signal": "paddle.signal",
    "paddle.vision.transforms.functional_cv2": "paddle.vision.transforms.functional",
    "paddle.vision.transforms.functional_pil": "paddle.vision.transforms.functional",
}
