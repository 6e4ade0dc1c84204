"""Scripts for 1.6 and before: layers with a name scope, optimizers without a list, and keywords that 1.7 dropped."""

import copy

import numpy as np
import pytest
from recording import filled, wave

from paddle import fluid
from paddle.fluid import dygraph, layers
from paddle.fluid.dygraph import to_variable

pytestmark = pytest.mark.release("1.8")


@pytest.fixture
def guarded():
    with dygraph.guard():
        yield


class Net(fluid.Layer):
    def __init__(self, name_scope):
        super().__init__(name_scope)
        self.conv = dygraph.Conv2D(self.full_name(), num_filters=3, filter_size=2)
        self.norm = dygraph.BatchNorm(self.full_name(), 3, act="relu")
        self.fc = dygraph.FC(self.full_name(), 2)

    def forward(self, x):
        return self.fc(self.norm(self.conv(x)))


@pytest.mark.parametrize(
    ("kind", "old", "new", "shapes"),
    [
        ("Conv2D", (4, 3, 2, 1), (2, 4, 3, 2, 1), [(2, 2, 5, 5)]),
        ("Conv3D", (4, 2), (2, 4, 2), [(1, 2, 3, 3, 3)]),
        ("Conv2DTranspose", (4, None, 3, 1, 2), (2, 4, 3, None, 1, 2), [(2, 2, 5, 5)]),
        ("Conv2DTranspose", (4, 7), (2, 4, 3), [(2, 2, 5, 5)]),
        ("Conv3DTranspose", (4, None, 2), (2, 4, 2), [(1, 2, 3, 3, 3)]),
        ("Pool2D", (2, "avg", 2), (2, "avg", 2), [(2, 2, 4, 4)]),
        ("BatchNorm", (2, "relu"), (2, "relu"), [(2, 2, 4, 4)]),
        ("LayerNorm", (True, True, 2), ([4, 3],), [(2, 2, 4, 3)]),
        ("GroupNorm", (2,), (4, 2), [(2, 4, 3, 3)]),
        ("PRelu", ("channel",), ("channel", 4), [(2, 4, 3, 3)]),
        ("SpectralNorm", (1, 2), ([3, 4], 1, 2), [(3, 4)]),
        ("BilinearTensorProduct", (5,), (3, 4, 5), [(2, 3), (2, 4)]),
        ("GRUUnit", (6,), (6,), [(3, 6), (3, 2)]),
    ],
)
def test_a_layer_with_a_name_scope_computes_as_that_of_1_8(guarded, kind, old, new, shapes):
    inputs = [to_variable(wave(*shape)) for shape in shapes]
    scoped, plain = getattr(dygraph, kind)("outer", *old), filled(getattr(dygraph, kind)(*new))
    if plain.parameters():
        scoped.set_dict(plain.state_dict())
    np.testing.assert_allclose(scoped(*inputs)[0].numpy(), plain(*inputs)[0].numpy(), rtol=1e-6)
    assert all(each.name.startswith(f"outer/{kind}_0.") for each in scoped.parameters())


def test_a_scoped_embedding_replaces_the_last_axis(guarded):
    table = dygraph.Embedding(name_scope="words", size=[5, 3])
    ids = np.int64([[[4], [0]], [[1], [1]]])
    np.testing.assert_array_equal(table(to_variable(ids)).numpy(), table._w.numpy()[ids[..., 0]])


def test_an_argument_of_1_8_beside_a_name_scope_is_refused(guarded):
    with pytest.raises(TypeError, match="num_channels"):
        dygraph.Conv2D("outer", num_channels=1, num_filters=2, filter_size=3)


def test_an_optimizer_without_a_list_updates_all_that_have_gradients(guarded):
    optimizer, net = fluid.optimizer.SGD(0.5), Net("net")
    loss = layers.mean(layers.square(net(to_variable(wave(4, 2, 3, 3)))))
    loss.backward()
    expected = [each.numpy() - 0.5 * each.gradient() for each in net.parameters() if each.trainable]
    with dygraph.guard():  # As for an evaluation.
        Net("other")
    optimizer.minimize(loss)
    assert len(expected) == 6
    for parameter, value in zip((each for each in net.parameters() if each.trainable), expected, strict=True):
        np.testing.assert_allclose(parameter.numpy(), value, atol=1e-6)


@pytest.mark.parametrize("form", ["dygraph", "persistables"])
def test_state_that_is_loaded_before_the_first_call_is_used(guarded, tmp_path, form):
    x, net, other = to_variable(wave(4, 2, 3, 3)), Net("net"), Net("net")
    expected = net(x).numpy()
    getattr(dygraph, f"save_{form}")(net.state_dict(), str(tmp_path / "saved"))
    other.load_dict(getattr(dygraph, f"load_{form}")(str(tmp_path / "saved"))[0])
    np.testing.assert_allclose(copy.deepcopy(other)(x).numpy(), expected, rtol=1e-6)
    np.testing.assert_allclose(other(x).numpy(), expected, rtol=1e-6)


def test_a_state_that_lacks_a_waiting_layer_is_reported(guarded):
    with pytest.warns(UserWarning, match="fc/FC_0 makes its parameters at its first call"):
        dygraph.FC("fc", 2).set_dict({"other.weight": wave(3, 2)})


def test_a_decay_continues_from_saved_persistables(guarded, tmp_path):
    first, second = (fluid.optimizer.SGD(dygraph.ExponentialDecay(1.0, 1, 0.5)) for _ in range(2))
    net = dygraph.Linear(2, 1)
    for _ in range(3):
        (loss := layers.mean(net(to_variable(wave(1, 2))))).backward()
        first.minimize(loss)
    dygraph.save_persistables(net.state_dict(), tmp_path, first)
    values, decays = dygraph.load_persistables(tmp_path)
    second.load(decays)
    assert (sorted(values), second.current_step_lr()) == (["bias", "weight"], 0.125)


def test_a_subclass_reads_the_settings_of_its_base(guarded):
    conv, pool = dygraph.Conv2D(2, 4, 3, use_cudnn=False, bias_attr=False), dygraph.Pool2D(2, "avg", 3)
    assert (conv._use_cudnn, conv._param_attr, conv._bias_attr) == (False, None, False)
    assert (pool._pool_size, pool._pool_type, pool._pool_stride, pool._pool_padding) == ([2, 2], "avg", [3, 3], [0, 0])
    unit = fluid.contrib.BasicGRUUnit("unit", 3, bias_attr="bias", activation=layers.relu)
    assert (unit._hiden_size, unit._param_attr, unit._bias_attr, unit._activation) == (3, None, "bias", layers.relu)


def test_arguments_that_1_7_dropped_or_moved(static_mode):
    clipped = fluid.ParamAttr("w", fluid.initializer.Constant(0), gradient_clip=fluid.clip.GradientClipByValue(0.1))
    out = layers.fc(fluid.data("x", [None, 1]), 1, param_attr=clipped, bias_attr=False, is_test=False)
    assert layers.batch_norm(out, fuse_with_relu=False).shape == out.shape
    fluid.optimizer.Momentum(1.0, 0.5, True).minimize(layers.mean(out))
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    executor.run(feed={"x": np.float32([[7], [9]])})
    # Nesterov's first step is the gradient times 1 + momentum.
    np.testing.assert_allclose(np.array(fluid.global_scope().find_var("w").get_tensor()), [[-0.15]], rtol=1e-6)


def test_a_layer_that_overrides_its_call_builds_itself(guarded):
    class Scale(fluid.Layer):
        def __call__(self, x):
            if not self._built:
                ((given, attr),) = self._helper.iter_inputs_and_params(x, fluid.initializer.Constant(3.0))
                self.factor = self.create_parameter(given.shape, attr, self._helper.input_dtype(x))
                self._built = not dygraph.parallel_helper._is_data_parallel_mode()
            return x * self.factor

    layer = Scale("scale")
    result = layer(to_variable(np.float64([1, 2]))).numpy()
    assert (result.tolist(), result.dtype, layer._built) == ([3, 6], np.float64, True)


def test_the_inner_variable_of_1_6_gives_values_and_gradients(guarded):
    layer = dygraph.Linear(2, 1)
    layer.weight._ivar.value().get_tensor().set(np.float32([[2], [3]]), fluid.CPUPlace())
    (out := layer(to_variable(np.float32([[5, 7]])))).backward()
    assert (out.item(), layer.weight._ivar._grad_ivar().numpy().tolist()) == (31, [[5], [7]])


def test_the_step_of_a_decay_is_a_tensor(guarded):
    decays = dygraph.ExponentialDecay(1.0, 1, 0.5, begin=2), dygraph.InverseTimeDecay(1.0, 1, 1.0, begin=3)
    assert [each.step().numpy().tolist() for each in decays] == [[0.25], [0.25]]


def test_state_waits_for_what_a_script_builds_at_the_first_call(guarded):
    class Late(fluid.Layer):
        def _build_once(self, x):
            self.shift, self.fc = self.create_parameter(x.shape), dygraph.FC("fc", 1, bias_attr=False)

        def forward(self, x):
            return self.fc(x + self.shift)

    net = dygraph.Sequential(("late", Late("late")))
    net.set_dict({"late.shift": np.float32([[1, 2]]), "late.fc.weight": np.float32([[10], [100]])})
    assert net(to_variable(np.float32([[3, 5]]))).item() == 740


def test_a_static_model_runs_and_trains_as_a_layer(static_mode, tmp_path):
    out = layers.fc(fluid.data("x", [None, 2]), 200, param_attr=fluid.initializer.Constant(1.0))
    out, executor = layers.dropout(out, 0.5), fluid.Executor()
    executor.run(fluid.default_startup_program())
    fluid.io.save_inference_model(str(tmp_path), ["x"], [out], executor, params_filename="all")
    with dygraph.guard():  # Recorded from 1.8.5.
        model, x = dygraph.StaticModelRunner(str(tmp_path), params_filename="all"), np.ones((1, 2), "float32")
        (found := model(to_variable(x))).backward()
        assert np.unique(found.numpy()).tolist() == [0, 2]
        assert [each.gradient().any() for each in model.parameters()] == [True, True]
        model.eval()
        assert np.unique(model(x).numpy()).tolist() == [1]


@pytest.mark.parametrize(("kind", "states"), [("BasicGRUUnit", 1), ("BasicLSTMUnit", 2)])
def test_state_that_is_set_before_a_unit_s_first_call_is_used(guarded, kind, states):
    saved, fresh = (getattr(fluid.contrib, kind)("unit", 3) for _ in range(2))
    inputs = [to_variable(wave(2, 4)), *[to_variable(wave(2, 3))] * states]
    expected = saved(*inputs)[0].numpy()
    fresh.set_dict(saved.state_dict())
    for _ in range(2):
        np.testing.assert_allclose(fresh(*inputs)[0].numpy(), expected, rtol=1e-6)


class Shift(fluid.Layer):
    def __init__(self, name_scope):
        super().__init__(name_scope)
        self.by = self.create_parameter([1])

    def forward(self, x):
        return x + self.by


class Scaled(Shift):
    def __init__(self, name_scope):
        super().__init__(name_scope)
        self.fc = dygraph.FC(self.full_name(), 1)

    def forward(self, x):
        return self.fc(x + self.by)


class Chain(fluid.Layer):
    def __init__(self, name_scope):
        super().__init__(name_scope)
        self.a, self.b, self.c = Shift(self.full_name()), Scaled(self.full_name()), Shift(self.full_name())

    def forward(self, x):
        return self.c(self.b(self.a(x)))


def state_of_1_6(number=0):
    values = {"Shift_0.w_0": [1], "Scaled_0.w_0": [2], "Shift_1.w_0": [500]}
    values |= {"Scaled_0/FC_0.w_0": [[10]], "Scaled_0/FC_0.b_0": [3]}
    return {f"net/Chain_{number}/{key}": np.float32(value) for key, value in values.items()}


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("is_built", [False, True])
def test_weights_under_the_generated_names_of_1_6_are_loaded(guarded, number, is_built):
    net, x = Chain("net"), to_variable(np.float32([[4]]))
    if is_built:
        net(x)
    net.load_dict(state_of_1_6(number))
    assert net(x).item() == (4 + 1 + 2) * 10 + 3 + 500


def test_weights_of_1_6_from_another_name_scope_are_refused(guarded):
    with pytest.raises(RuntimeError, match=r"none was found for other/Chain_0/Shift_0\.w_0"):
        Chain("other").load_dict(state_of_1_6())


# What 1.8.5's `core._save_dygraph_dict`, the writer of 1.6, puts after 256 bytes that it leaves uninitialized.
FILE_OF_1_6 = bytes.fromhex(
    "544e554d02000000000000004e414d450b0000000000000066632f46435f302e625f30000000000400000008051001000040"
    "404e414d450b0000000000000066632f46435f302e775f300000000006000000080510021001000020410000a041"
)


@pytest.mark.parametrize("start", [b"\0", b"\x80\x02", b"\x0a"])
def test_a_file_that_1_6_saved_is_loaded(guarded, tmp_path, start):
    (tmp_path / "old.pdparams").write_bytes(start.ljust(256, b"\0") + FILE_OF_1_6)
    layer, weights = dygraph.FC("fc", 1), dygraph.load_dygraph(str(tmp_path / "old"))[0]
    assert weights["fc/FC_0.w_0"].shape == [2, 1]  # A tensor's shape, which scripts compare with a parameter's.
    layer.load_dict(weights)
    assert layer(to_variable(np.float32([[1, 2]]))).item() == 10 + 2 * 20 + 3


@pytest.mark.parametrize("content", [FILE_OF_1_6[:-1], FILE_OF_1_6[:51], FILE_OF_1_6 + b"\0"])
def test_a_damaged_file_of_1_6_is_refused(guarded, tmp_path, content):
    (tmp_path / "old.pdparams").write_bytes(bytes(256) + content)
    with pytest.raises(ValueError, match=r"old\.pdparams as a state dict of Paddle 1\.6"):
        dygraph.load_dygraph(str(tmp_path / "old"))
