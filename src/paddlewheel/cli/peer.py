"""What a real Paddle is asked to do. This file runs in its interpreter, which may be Python 3.7, as one of:

peer.py FOLDER          Time the model in the folder.
peer.py --each LIST     Run the model of each folder that a JSON file lists. One that crashes does not stop the others.
peer.py --kernels       Print the element types of each operator's CPU kernels.

A folder holds `job.json`, with the name of the `graph` file and the `lods` of the inputs by name, and `inputs.npz`.
It is given `outputs.npz` and `result.json`, which has an `error` if `--each` met one.
"""

from __future__ import annotations

import json
import os
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

_SECONDS_FOR_A_MODEL = 300


def time_model(folder: str) -> None:
    """With oneDNN."""
    import paddle
    from paddle import inference

    os.chdir(folder)
    with open("job.json") as file:
        job = json.load(file)
    config = inference.Config(job["graph"], "model.pdiparams" if os.path.exists("model.pdiparams") else "")
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(job["threads"])
    predictor, inputs, seconds = inference.create_predictor(config), list(np.load("inputs.npz").values()), []
    for _ in range(job["runs"]):
        start = time.perf_counter()
        for index, (name, lod) in enumerate(job["lods"].items()):
            handle = predictor.get_input_handle(name)
            handle.copy_from_cpu(inputs[index])
            if lod:
                handle.set_lod(lod)
        predictor.run()
        outputs = [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]
        seconds.append(time.perf_counter() - start)
    np.savez("outputs.npz", *outputs)
    with open("result.json", "w") as file:
        json.dump({"name": f"Paddle {paddle.__version__}", "seconds": seconds}, file)


def _base() -> Any:
    import paddle

    return getattr(paddle, "base", None) or paddle.fluid


def kernels() -> dict[str, list[str]]:
    """The keys are types and `pd_op.` names."""
    import paddle

    core = _base().core
    found: dict[str, list[str]] = {each.type: [] for each in _base().framework.get_all_op_protos()}
    for type_, keys in core._get_all_register_op_kernels().items():
        plain = [key for key in keys if "PLAIN" in key and "cpu" in key.lower() and "STRIDED" not in key]
        found[type_] = [re.findall(r"data_type\[(?:[\w:]*::)?(.*?)\]", key)[0] for key in plain]
    if paddle.__version__ >= "3":
        found.update({f"pd_op.{name}": found.get(name, []) for name in dir(paddle._C_ops)})
    return found


def _load(folder: Path, graph: str, executor: Any) -> Any:
    import paddle

    if graph == "__model__":
        return paddle.fluid.io.load_inference_model(str(folder), executor)
    return paddle.static.load_inference_model(str(folder / Path(graph).stem), executor)


def _predict(folder: Path, job: dict[str, Any]) -> None:
    """Paddle 3 reads a `.pdmodel` only in its predictor."""
    from paddle import inference

    parameters = (folder / job["graph"]).with_suffix(".pdiparams")
    config = inference.Config(str(folder / job["graph"]), str(parameters) if parameters.exists() else "")
    config.disable_glog_info()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    predictor = inference.create_predictor(config)
    for (name, lod), array in zip(job["lods"].items(), np.load(folder / "inputs.npz").values()):  # noqa: B905
        predictor.get_input_handle(name).copy_from_cpu(array)
        if lod:
            predictor.get_input_handle(name).set_lod(lod)
    predictor.run()
    outputs = [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]
    np.savez(folder / "outputs.npz", *outputs)


def _run(folder: Path) -> None:
    import paddle

    base, job = _base(), json.loads((folder / "job.json").read_text())
    if paddle.__version__ >= "3" and job["graph"].endswith(".pdmodel"):
        return _predict(folder, job)
    feed = {}
    for (name, lod), array in zip(job["lods"].items(), np.load(folder / "inputs.npz").values()):  # noqa: B905
        feed[name] = (getattr(base.core, "DenseTensor", None) or base.core.LoDTensor)()
        feed[name].set(array, base.CPUPlace())
        feed[name].set_lod(lod)
    executor = base.Executor(base.CPUPlace())
    with base.scope_guard(base.core.Scope()):
        program, _, outputs = _load(folder, job["graph"], executor)
        found = executor.run(program, feed, outputs, return_numpy=False)
        np.savez(folder / "outputs.npz", *map(np.array, found))


def run_each(folders: list[Path]) -> None:
    """A child takes folder after folder. If it dies, that is the result of the one it was at, and another goes on."""
    import paddle

    getattr(paddle, "enable_static", lambda: None)()
    while folders:
        if os.fork() == 0:
            for folder in folders:
                signal.alarm(_SECONDS_FOR_A_MODEL)
                result = {}
                try:
                    _run(folder)
                except Exception as error:
                    result["error"] = f"{type(error).__name__}: {error}"
                (folder / "result.json").write_text(json.dumps(result))
            os._exit(0)
        status = os.wait()[1]
        folders = [each for each in folders if not (each / "result.json").exists()]
        if folders:
            (folders.pop(0) / "result.json").write_text(json.dumps({"error": f"It crashed, with status {status}."}))


def main() -> None:
    os.environ.pop("PADDLEWHEEL_AS", None)
    if sys.argv[1] == "--kernels":
        print(json.dumps(kernels()))
    elif sys.argv[1] == "--each":
        run_each(list(map(Path, json.loads(Path(sys.argv[2]).read_text()))))
    else:
        time_model(sys.argv[1])


if __name__ == "__main__":
    main()
