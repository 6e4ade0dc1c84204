"""Each op of the registry has cases, and each case gives the same in every form that the op has.

The forms are an eager call, a program with its shape and gradient rules, the two model files, and ONNX. A writer may
refuse a case. It is then given each attribute by itself, so that one that it refuses hides no other that it drops.
Attributes that a program can compute are tried as inputs too. ONNX is also written with open sizes, in the oldest and
the newest opset, and run on larger inputs.
"""

import collections
import contextlib
import dataclasses
import runpy
from pathlib import Path

import numpy as np
import onnx.checker
import onnxruntime
import pytest
from op_cases import CASES, Sequences

import paddle
import paddlewheel.ops
from paddle import static
from paddlewheel.core.errors import EnforceNotMet, Unimplemented
from paddlewheel.formats import export, graphs, onnx_export, program_desc
from paddlewheel.formats.model import Model
from paddlewheel.formats.pir import writing
from paddlewheel.formats.source import Source
from paddlewheel.ir import binding
from paddlewheel.ir.onnx_opsets import OLDEST, NeedsOpset
from paddlewheel.schema import VIEW, registry
from paddlewheel.schema.op import REQUIRED
from paddlewheel.values.nested import offsets_of

HOME = paddlewheel.ops.__name__ + "."
OPS = {op.name: op for op in registry.all_types().values() if op.plain_kernel.__module__.startswith(HOME)}
CASES_OF, FAMILY_OF = collections.defaultdict(list), {}
for file in sorted(Path(__file__).with_name("cases").glob("*.py")):
    runpy.run_path(str(file))
    for each in CASES:
        CASES_OF[each.name].append(each)
        FAMILY_OF[each.name] = file.stem
    CASES.clear()

NUMBERED = {f"{name}-{index}": each for name, cases in CASES_OF.items() for index, each in enumerate(cases)}
Value = collections.namedtuple("Value", "array lod")

NEWEST = 28  # Of the opsets that ONNX Runtime 1.32 takes.
UP_TO_21 = ("RoiAlign", "MaxRoiPool", "Random")  # ONNX Runtime has no kernels for their later versions.

pytestmark = pytest.mark.real_device


@pytest.fixture(autouse=True)
def on_the_cpu(fresh_state):
    """The cases hold what one CPU gives, down to which calls are refused."""
    paddle.set_device("cpu")


class Attribute(np.ndarray):
    """An input that stands for an attribute."""


def flat(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flat(item)]
    return [] if value is None else [value]


def mapped(function, value):
    if isinstance(value, list):
        return [mapped(function, item) for item in value]
    return None if value is None else function(value)


def lod_of(array):
    return tuple(map(offsets_of, array.lengths)) if isinstance(array, Sequences) else ()


def is_optional(case, name):
    return OPS[case.name].attributes[name].default is not REQUIRED


def defaults(case):
    return {name: attribute.default for name, attribute in OPS[case.name].attributes.items()}


def call(case, make):
    """The results and then the written inputs; the inputs; and those of them that may get a gradient."""
    op, inputs = OPS[case.name], mapped(make, case.inputs)
    written = flat([given for port, given in zip(op.inputs, inputs, strict=False) if port.name in op.writes])
    sources = [each for each in flat(inputs) if each.dtype.is_inexact and all(each is not other for other in written)]
    sources = sources if op.differentiable and op.results else []
    for each in sources:
        each.stop_gradient = False
    paddle.seed(1)
    results = flat(case.via(op, *inputs, **case.attrs) if case.via else op(*inputs, **case.attrs))
    return results + written, flat(inputs), sources


def cotangent(array):
    return np.cos(np.arange(array.size) + 1.0).reshape(array.shape).astype(array.dtype)


def eagerly(case, gradients=True, laid_out=lambda tensor: tensor):
    """The results, which of them have a gradient, and the gradient of each source."""

    def make(array):
        tensor = laid_out(paddle.to_tensor(np.array(array)))
        tensor._lod = lod_of(array)
        return tensor

    results, inputs, sources = call(case, make)
    values = [Value(each.numpy().copy(), each._lod) for each in results]
    for tensor, array in zip(inputs, flat(case.inputs), strict=True):
        if all(tensor is not each for each in results):
            np.testing.assert_array_equal(tensor.numpy(), array, "the kernel changed an input")
    ends = [index for index, each in enumerate(results) if not each.stop_gradient and each.dtype.is_inexact]
    if not (ends and sources and gradients):
        return values, [], []
    weights = [paddle.to_tensor(cotangent(values[index].array)) for index in ends]
    grads = paddle.grad([results[index] for index in ends], sources, weights, allow_unused=True)
    return values, ends, [None if each is None else Value(each.to_dense().numpy(), ()) for each in grads]


@contextlib.contextmanager
def building():
    paddle.enable_static()
    try:
        with static.program_guard(program := static.Program(), static.Program()):
            yield program
    finally:
        paddle.disable_static()


def build(case, batched=False, open_sizes=()):
    """Add the call to the current program. `open_sizes` are unknown and, with `batched`, first sizes above 1."""
    feed = {}

    def make(array):
        feed[name := f"input_{len(feed)}"] = array
        shape = [-1, *array.shape[1:]] if batched and array.ndim and len(array) > 1 else array.shape
        shape = [-1 if size in open_sizes else size for size in shape]
        return static.data(name, shape, array.dtype, lod_level=len(lod_of(array)))

    results, _, sources = call(case, make)
    return feed, results, sources


def execute(program, feed, fetch):
    def fed(array):
        plain, place = np.array(array), paddle.CPUPlace()
        return paddle.base.create_lod_tensor(plain, list(array.lengths), place) if lod_of(array) else plain

    paddle.seed(1)
    found = static.Executor().run(program, {name: fed(each) for name, each in feed.items()}, fetch, return_numpy=False)
    return [Value(np.array(each), tuple(map(tuple, each.lod()))) for each in found]


def assert_close(got, want, what):
    tolerance = 1e-2 if got.dtype == np.float16 else 2e-4
    assert got.shape == np.shape(want), what
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10, err_msg=what)


def assert_same(found, values, what):
    for index, (got, want) in enumerate(zip(found, values, strict=True)):
        assert got.array.dtype == want.array.dtype, f"result {index} {what}"
        assert_close(got.array, want.array, f"result {index} {what}")
        assert not want.lod or got.lod == want.lod, f"the LoD of result {index} {what}"


def assert_expected(case, values):
    if case.holds:
        assert case.holds(values[0].array)
    want = case.want(*mapped(np.asarray, case.inputs)) if callable(case.want) else case.want
    for index, each in enumerate(want if isinstance(want, tuple) else [want]):
        if each is not None:
            assert_close(values[index].array, each, f"result {index} against its formula")


def assert_declared(results, values):
    for variable, (array, _) in zip(results, values, strict=True):
        assert len(variable.shape) == array.ndim, f"the shape rule gives {variable.shape} for {array.shape}"
        shape = tuple(size if size >= 0 else actual for size, actual in zip(variable.shape, array.shape, strict=True))
        assert (shape, variable.dtype.numpy) == (array.shape, array.dtype), "the shape rule"


def through_pdmodel(program):
    return graphs.read(Source.of(program_desc.dumps(program), "it.pdmodel"))[0]


def through_pir(program):
    return graphs.read(Source.of(writing.dumps(program), "it.json"))[0]


def unless_refused(write, program):
    try:
        return write(program)
    except Unimplemented:
        return None


def to_onnx(program, opset=None):
    return onnx_export.convert(Model(program, {}), opset).proto


def attributes_in(program, op):
    calls = [binding.bind(each) for each in program.all_operations() if each.type in op.types]
    plain = [{name: value for name, value in each.attrs.items() if name != op.body_attribute} for each in calls]
    return [{name: np.array(value, object).ravel().tolist() for name, value in each.items()} for each in plain]


def assert_attributes_kept(program, loaded, op):
    for got, want in zip(attributes_in(loaded, op), attributes_in(program, op), strict=True):
        for name, value in want.items():
            assert got[name] == pytest.approx(value), f"`{name}` in a file"


def run_loaded(program, feed):
    return execute(export.without_markers(program), feed, program.marked_names("fetch"))


def check_pir(case, program, feed, values):
    if unless_refused(writing.dumps, program) is None:
        return False
    loaded = through_pir(program)
    assert_same(run_loaded(loaded, feed), values, f"through PIR with {case.attrs}")
    return True


def onnx_session(model):
    onnx.checker.check_model(model)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    session.draws = any(node.op_type.startswith("Random") for node in model.graph.node)
    return session


def assert_in_onnx(session, case, values, what):
    feed = {f"input_{index}": np.asarray(each) for index, each in enumerate(flat(case.inputs))}
    found = [Value(each, ()) for each in session.run(None, feed)]
    if case.holds or session.draws:  # ONNX Runtime draws other numbers.
        assert [(got.shape, got.dtype) for got, _ in found] == [(want.shape, want.dtype) for want, _ in values]
        assert not case.holds or case.holds(found[0].array)
    else:
        assert_same(found, [Value(array, ()) for array, _ in values], f"in ONNX {what} with {case.attrs}")


def grown(case, sizes):
    """The case with each axis of one of these sizes as long as `sizes` says. The new elements are like the first."""

    def longer(array):
        for axis, size in enumerate(array.shape):
            if size in sizes:
                more = array.take(np.arange(sizes[size] - size) % size, axis)
                shrunk = 1 - (1 + np.arange(more.size).reshape(more.shape)) / (50.3 * (more.size + 1))
                is_fraction = more != np.round(more) if more.dtype.kind == "f" else False
                array = np.concatenate([array, np.where(is_fraction, more * shrunk, more).astype(more.dtype)], axis)
        return array

    return dataclasses.replace(case, inputs=mapped(longer, case.inputs), holds=None)


def with_open_sizes(case, count):
    """A program with as many open sizes as its op and ONNX take, and a larger case for it with its results."""
    sizes, found = {}, None
    arrays = flat(case.inputs)
    fixed = {0, *(len(each) for each in arrays if isinstance(each, Attribute))}
    fixed |= {4, 8} if FAMILY_OF[case.name] == "detection" else set()  # The numbers of a box or a quadrilateral.
    for size in sorted({size for each in arrays for size in each.shape} - fixed):
        for trial in ({**sizes, size: 2 * size + 1}, {**sizes, size: 2 * size}):
            with contextlib.suppress(Exception):  # The op does not take these sizes, or not as open ones.
                values = eagerly(larger := grown(case, trial), gradients=False)[0]
                program = exported(case, count, trial)[0]
                to_onnx(program)
                sizes, found = trial, (program, larger, values[:count])
                break
    return found


def check_onnx(case, program, feed, values):
    has_state = OPS[case.name].written(defaults(case) | case.attrs) and len(values) > 1
    if has_state or any(map(lod_of, feed.values())) or (model := unless_refused(to_onnx, program)) is None:
        return False
    assert_in_onnx(onnx_session(model), case, values, "at fixed sizes")
    program, *larger = with_open_sizes(case, len(values)) or [program]
    for opset in (OLDEST, 21 if any(node.op_type.startswith(UP_TO_21) for node in model.graph.node) else NEWEST):
        try:
            model = to_onnx(program, opset)
        except NeedsOpset as error:
            model = to_onnx(program, opset := error.opset)
        assert [each.version for each in model.opset_import] == [opset]
        assert_in_onnx(session := onnx_session(model), case, values, f"in opset {opset}")
        if larger:
            assert_in_onnx(session, *larger, f"in opset {opset}, at larger sizes")
    return True


def exported(case, count=None, open_sizes=()):
    """A program whose outputs are the first `count` results, and its feed."""
    with building() as program:
        feed, results, _ = build(case, open_sizes=open_sizes)
    return export.inference_program(program, list(feed), [each.name for each in results[:count]], prune=False), feed


def check_writer(check, case, values):
    """Whether the writer takes the case. One that lacks a later result may still give the first."""
    return check(case, *exported(case), values) or (len(values) > 1 and check(case, *exported(case, 1), values[:1]))


def check_singly(check, case):
    required = {name: value for name, value in case.attrs.items() if not is_optional(case, name)}
    for name in case.attrs.keys() - required.keys():
        single = dataclasses.replace(case, attrs={**required, name: case.attrs[name]})
        try:
            values = eagerly(single)[0]
            exported(single)
        except (EnforceNotMet, TypeError, ValueError):  # It makes sense only together with the others.
            continue
        check_writer(check, single, values)


def with_computed_attributes(case):
    """The case with each attribute that a program can take from a tensor as a further input. None if there is none."""
    sources = {name: OPS[case.name].spellings[0].attribute(name) for name in case.attrs}
    names = [name for name, source in sources.items() if source.tensor_slots and source.attr]
    if not names or case.via or case.only:
        return None

    def via(op, *inputs, **attrs):
        given, computed = inputs[: len(case.inputs)], inputs[len(case.inputs) :]
        return op(*given, **attrs, **{name: each.detach() for name, each in zip(names, computed, strict=True)})

    arrays = [np.atleast_1d(case.attrs[name]) for name in names]
    arrays = [each.astype("float32" if each.dtype.kind == "f" else "int32").view(Attribute) for each in arrays]
    attrs = {name: value for name, value in case.attrs.items() if name not in names}
    return dataclasses.replace(
        case, inputs=[*case.inputs, *arrays], attrs=attrs, via=via, want=eagerly(case)[0][0].array
    )


def check_refusal(case):
    with pytest.raises(EnforceNotMet):
        eagerly(case)
    for through in (lambda program: program, through_pdmodel, through_pir):
        with pytest.raises(EnforceNotMet):
            program, feed = exported(case, 1)
            run_loaded(through(program), feed)
    with pytest.raises(EnforceNotMet):
        to_onnx(exported(case, 1)[0])


def check_program(case):
    """Run the case at once and as a program, with gradients, and give the results."""
    op, (values, ends, grads) = OPS[case.name], (None, [], []) if case.only in ("program", "memory") else eagerly(case)
    with building() as program:
        feed, results, sources = build(case)
        assert op.decomposition or attributes_in(program, op), "the case does not reach its op"
        fetch = list(results)
        if wanted := [source for source, grad in zip(sources, grads, strict=False) if grad is not None]:
            weights = [paddle.assign(cotangent(values[index].array)) for index in ends]
            fetch += static.gradients([results[index] for index in ends], wanted, weights)
    found = execute(program, feed, fetch)
    values = found if values is None else values
    assert_expected(case, values)
    assert_declared(results, values)
    assert_same(found[: len(results)], values, "in a program")
    assert_same(found[len(results) :], [each for each in grads if each is not None], "of the gradient")
    assert wanted or not (sources and op.gradient_rule), "the case does not reach the gradient rule"
    if not case.via:
        with contextlib.suppress(EnforceNotMet), building():  # Some rules need the size.
            assert_declared(build(case, batched=True)[1], values)
    return found[: len(results)]


def check_files(case, values):
    program, feed = exported(case)
    assert_attributes_kept(program, loaded := through_pdmodel(program), OPS[case.name])
    assert_same(run_loaded(loaded, feed), values, "through .pdmodel")
    for check in (check_pir, check_onnx):
        if not check_writer(check, case, values) and len(case.attrs) > 1 and not case.via and not case.holds:
            check_singly(check, case)


@pytest.mark.parametrize("case", NUMBERED.values(), ids=NUMBERED)
def test_all_forms_agree(case):
    op = OPS[case.name]
    if case.only == "refused":
        return check_refusal(case)
    if case.only == "eager":
        assert op.shape_rule is None
        return assert_expected(case, eagerly(case)[0])
    if case.only == "spelling":
        program, _ = exported(case)
        for loaded in filter(None, [through_pdmodel(program), unless_refused(through_pir, program)]):
            assert_attributes_kept(program, loaded, op)
        return None
    for each in filter(None, [case, with_computed_attributes(case)]):
        values = check_program(each)
        if case.only != "memory":
            check_files(each, values)
    return None


def channels_last(tensor):
    """As a kernel gets the result of an eager convolution."""
    if tensor.ndim == 4:
        tensor._torch = tensor._torch.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)
    return tensor


OF_IMAGES = {
    name: case
    for name, case in NUMBERED.items()
    if case.only != "refused" and any(np.ndim(each) == 4 for each in flat(case.inputs))
    if not OPS[case.name].effects and OPS[case.name].aliasing is not VIEW
}


@pytest.mark.parametrize("case", OF_IMAGES.values(), ids=OF_IMAGES)
def test_an_image_may_lie_channels_last(case):
    (found, _, found_grads), (values, _, grads) = eagerly(case, laid_out=channels_last), eagerly(case)
    assert_same([*found, *filter(None, found_grads)], [*values, *filter(None, grads)], "of a channels-last image")


def test_every_op_has_a_case_in_the_file_of_its_family():
    families = {name: op.plain_kernel.__module__.removeprefix(HOME).partition(".")[0] for name, op in OPS.items()}
    assert families == FAMILY_OF


@pytest.mark.parametrize(("form", "write"), [("pir", writing.dumps), ("onnx_rule", to_onnx)], ids=["PIR", "ONNX"])
def test_no_form_refuses_all_its_cases(form, write):
    def is_written(case):
        return case.only in (None, "program", "spelling") and unless_refused(write, exported(case, 1)[0]) is not None

    assert not [name for name, op in OPS.items() if getattr(op, form) and not any(map(is_written, CASES_OF[name]))]


def test_every_op_has_an_onnx_rule_or_the_reason_why_not():
    lacking = [op for op in OPS.values() if not op.onnx_rule and not op.decomposition]
    assert not [op.name for op in lacking if not onnx_export.obstacle(op)]
    assert not [op.name for op in OPS.values() if op.onnx_rule and op.onnx_obstacle]


@pytest.mark.parametrize("name", ["batch_norm", "instance_norm"])
def test_onnx_refuses_an_unknown_number_of_channels(name):
    with building() as program:
        feed, results, _ = build(CASES_OF[name][-1], batched=True)
    with pytest.raises(Unimplemented, match="number of channels"):
        to_onnx(export.inference_program(program, list(feed), [results[0].name]))


def outcome(case):
    """The results and gradients, or None for a call that is refused."""
    try:
        if case.only in ("program", "memory"):
            return run_loaded(*exported(case))
        values, _, grads = eagerly(case)
    except (EnforceNotMet, TypeError, ValueError):
        return None
    return [each for each in (*values, *grads) if each is not None]


def matters(case, name):
    """Whether the case would show that a form has dropped the attribute."""
    attribute = OPS[case.name].attributes[name]
    if name not in case.attrs or binding.is_default(OPS[case.name].coerce(name, case.attrs[name]), attribute):
        return False
    if case.only == "spelling" or name in case.idle.split():
        return True
    found, without = map(outcome, [case, dataclasses.replace(case, attrs={**case.attrs, name: attribute.default})])
    if found is None or without is None or len(found) != len(without):
        return found is not without
    return any(
        (a.shape, a.dtype, a_lod) != (b.shape, b.dtype, b_lod) or not np.allclose(a, b, 4e-4, 4e-5, equal_nan=True)
        for (a, a_lod), (b, b_lod) in zip(found, without, strict=True)
    )


def test_every_attribute_is_off_its_default_in_some_case_and_changes_it():
    unvaried = [
        f"{op.name}: {name}"
        for op in OPS.values()
        for name, attribute in op.attributes.items()
        if attribute.default is not REQUIRED and not any(matters(case, name) for case in CASES_OF[op.name])
    ]
    assert not unvaried, "\n".join(unvaried)
