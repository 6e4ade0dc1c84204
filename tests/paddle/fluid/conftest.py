import numpy as np
import pytest

import paddle.fluid as fluid
from paddle._core import dialect
from paddle.fluid import layers


class Graph:
    """Declares inputs together with their values, and runs the default program on them."""

    def __init__(self):
        self.feed = {}
        self.executor = fluid.Executor(fluid.CPUPlace())
        self.started = False

    def input(self, array, *lengths):
        array, name = np.asarray(array), f"input_{len(self.feed)}"
        variable = fluid.data(name, [-1, *array.shape[1:]], array.dtype, lod_level=len(lengths))
        variable.stop_gradient = array.dtype.kind != "f"
        self.feed[name] = fluid.create_lod_tensor(array, lengths, fluid.CPUPlace())
        return variable

    def handles(self, *variables):
        if not self.started:
            self.executor.run(fluid.default_startup_program())
            self.started = True
        found = self.executor.run(feed=self.feed, fetch_list=variables, return_numpy=False)
        for variable, handle in zip(variables, found, strict=True):
            if dialect.current.unknown_sizes and not variable.shape:  # 1.8 declares no shape for some results.
                continue
            assert all(size in (-1, real) for size, real in zip(variable.shape, handle.shape(), strict=True)), variable
        return found

    def __call__(self, *variables):
        found = [np.array(handle) for handle in self.handles(*variables)]
        return found if len(found) > 1 else found[0]

    def sequences(self, variable):
        (handle,) = self.handles(variable)
        return [part.tolist() for part in np.split(np.array(handle), handle.lod()[-1][1:-1])]

    def weights(self, array):
        return fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(np.asarray(array)))

    def check_gradients(self, out):
        """Against central differences along a random direction, for every float64 input and parameter."""
        program = fluid.default_main_program()
        loss = layers.reduce_sum(layers.sin(out))
        inputs = [each for each in map(program.global_block().var, self.feed) if not each.stop_gradient]
        sources = inputs + program.all_parameters()
        grads = self.handles(loss, *fluid.gradients([loss], sources))[1:]
        for source, grad in zip(sources, grads, strict=True):
            handle = self.feed.get(source.name) or fluid.global_scope().find_var(source.name).get_tensor()
            value, direction, ends = np.array(handle), np.random.randn(*handle.shape()), []
            for step in (1e-6, -1e-6, 0):
                handle.set(value + step * direction, fluid.CPUPlace())
                ends.append(self(loss).item())
            slope = (ends[0] - ends[1]) / 2e-6
            assert np.sum(np.array(grad) * direction) == pytest.approx(slope, rel=1e-5, abs=1e-7), source.name


@pytest.fixture(scope="session")
def new_graph():
    return Graph


@pytest.fixture
def graph(static_mode):
    return Graph()
