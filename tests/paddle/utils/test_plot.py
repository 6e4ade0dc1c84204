import pytest

import paddle


def test_a_ploter_saves_its_curves(tmp_path):
    pytest.importorskip("matplotlib")
    curves = paddle.utils.Ploter("train cost")
    curves.append("train cost", 0, 2.0), curves.append("train cost", 1, 1.0)
    curves.plot(tmp_path / "costs.svg")
    assert "train cost" in (tmp_path / "costs.svg").read_text()
