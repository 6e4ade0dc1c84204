import pytest


@pytest.fixture
def onnx_runs(monkeypatch):
    """Has an item for each run that ONNX Runtime completed."""
    session = pytest.importorskip("onnxruntime").InferenceSession
    done, run = [], session.run
    monkeypatch.setattr(session, "run", lambda *args: (run(*args), done.append(1))[0])
    return done
