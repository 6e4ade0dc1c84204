"""Time a model on real Paddle, with oneDNN. `bench --peer` runs this file in that interpreter, on a folder."""

from __future__ import annotations

import json
import os
import sys
import time

import numpy as np


def main() -> None:
    os.environ.pop("PADDLEWHEEL_AS", None)
    import paddle
    from paddle import inference

    os.chdir(sys.argv[1])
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


if __name__ == "__main__":
    main()
