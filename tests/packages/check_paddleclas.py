"""PaddleClas 2.6, unchanged: its architectures learn, and their exports predict the same."""

import numpy as np
import pytest
from paddleclas.ppcls.arch import build_model

import paddle


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("ResNet18_vd", 32),
        ("MobileNetV3_small_x0_35", 32),
        ("ShuffleNetV2_x0_25", 32),
        ("MobileViT_XXS", 64),
        ("PVT_V2_B0", 32),
        ("FasterNet_T0", 32),
    ],
)
def test_trains_a_step_and_exports(name, size, tmp_path):
    paddle.seed(0)
    model = build_model({"Arch": {"name": name, "class_num": 4}, "Global": {}})
    images, labels = paddle.randn([4, 3, size, size]), paddle.arange(4)

    def loss():
        paddle.seed(1)  # The same dropout each time.
        return paddle.nn.functional.cross_entropy(model(images), labels)

    before = loss()
    before.backward()
    paddle.optimizer.SGD(1e-5, model.parameters(), grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0)).step()
    assert float(loss()) < float(before)

    model.eval()
    expected = model(images[:2]).numpy()
    spec = paddle.static.InputSpec([None, 3, size, size], "float32")
    paddle.jit.save(paddle.jit.to_static(model, input_spec=[spec]), str(tmp_path / "inference"))
    loaded = paddle.jit.load(str(tmp_path / "inference"))
    np.testing.assert_allclose(loaded(images[:2]).numpy(), expected, atol=1e-4 * np.abs(expected).max())
