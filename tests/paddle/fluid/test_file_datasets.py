import gzip
import json
import random
import subprocess
import sys

import numpy as np
import pytest

import paddle
from paddle import fluid

IDS, LABEL = ([1], "int64", 1), ([1], "int64", 0)
PAIR, FLOATS = ([2], "float32", 0), ([1], "float32", 1)
KINDS = ["QueueDataset", "InMemoryDataset"]


@pytest.fixture
def make(tmp_path, static_mode):
    def make(texts, layout, kind="QueueDataset", size=2, name="part", command="cat", threads=1, load=True):
        files = []
        for number, text in enumerate([texts] if isinstance(texts, str) else texts):
            files.append(tmp_path / f"{number}{name}")
            files[-1].write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.encode()))
        dataset = fluid.DatasetFactory().create_dataset(kind)
        dataset.variables = [fluid.data(f"v{n}", [None, *row], *rest) for n, (row, *rest) in enumerate(layout)]
        dataset.set_use_var(dataset.variables)
        dataset.set_batch_size(size)
        dataset.set_pipe_command(command)
        dataset.set_thread(threads)
        dataset.set_filelist(files)
        if kind == "InMemoryDataset" and load:
            dataset.load_into_memory()
        return dataset

    return make


def feeds(dataset, drop_last=False):
    return [feed for (feed,) in fluid.io.DataLoader.from_dataset(dataset, [fluid.CPUPlace()], drop_last)]


def column(dataset, name="v0", **options):
    return [np.array(feed[name]).ravel().tolist() for feed in feeds(dataset, **options)]


def numbered(numbers):
    return "".join(f"1 {number}\n" for number in numbers)


@pytest.mark.parametrize(
    ("kind", "ids", "floats", "lod"),
    [("QueueDataset", [0, -1, 0], [0, 2.5, 0], [0, 2, 3]), ("InMemoryDataset", [-1, 0], [2.5, 0], [0, 1, 2])],
)
def test_slots_read_as_recorded_from_1_8_5(make, kind, ids, floats, lod):
    text = "2 0 18446744073709551615 2 0 1.5 2 0 2.5 1 0\n1 0 2 1 2 1 0 1 -3\n"
    (feed,) = feeds(make(text, [IDS, PAIR, FLOATS, LABEL], kind))
    np.testing.assert_array_equal(np.array(feed["v0"]), np.array(ids)[:, None], strict=True)
    np.testing.assert_array_equal(np.array(feed["v1"]), np.float32([[0, 1.5], [1, 2]]), strict=True)
    np.testing.assert_array_equal(np.array(feed["v2"]), np.float32(floats)[:, None], strict=True)
    np.testing.assert_array_equal(np.array(feed["v3"]), [[0], [-3]])
    assert feed["v0"].lod() == feed["v2"].lod() == [lod]


@pytest.mark.parametrize("kind", KINDS)
def test_any_numbers_read_as_python_reads_them(make, kind):
    draw = random.Random(1)

    def some_id():
        return draw.choice([1, 1, -1]) * (draw.getrandbits(draw.randint(1, 63)) + 1) + draw.choice([0, 0, 2**63 - 1])

    def some_float():
        value = draw.choice([1, -1]) * draw.uniform(1, 10) * 10.0 ** draw.randint(-3, 25)
        return draw.choice(["{}", "{:.5f}", "{:e}", "{:.30f}", "{:+.4g}"]).format(value)

    ids = [[some_id() or 1 for _ in range(draw.randint(1, 4))] for _ in range(14_000)]  # More than one block.
    floats = [[some_float() for _ in range(draw.randint(1, 3))] for _ in ids]
    text = "".join(
        f"{len(a)} {' '.join(map(str, a))} {len(b)} {' '.join(b)}\n" for a, b in zip(ids, floats, strict=True)
    )
    assert len(text) > 2**20
    found = feeds(make(text, [IDS, FLOATS], kind, size=999))
    wanted = np.array([each % 2**64 for row in ids for each in row], "uint64").view("int64")
    np.testing.assert_array_equal(np.concatenate([np.array(feed["v0"]) for feed in found])[:, 0], wanted)
    wanted = np.float32([float(each) for row in floats for each in row])
    np.testing.assert_array_equal(np.concatenate([np.array(feed["v1"]) for feed in found])[:, 0], wanted)
    assert [n for feed in found for n in feed["v0"].recursive_sequence_lengths()[0]] == list(map(len, ids))


@pytest.mark.parametrize("kind", KINDS)
def test_batches_run_across_files(make, kind):
    dataset = make(["1 1\n1 2\n1 3\n", "", "1 4\n1 5"], [LABEL], kind)
    assert column(dataset) == [[1, 2], [3, 4], [5]]
    assert column(dataset, drop_last=True) == [[1, 2], [3, 4]]


@pytest.mark.parametrize("command", ["cat", "cat | cat"])
@pytest.mark.parametrize("name", ["a b;$(false)'\"", "part.gz"])
def test_files_read_alike_however_they_were_saved_and_named(make, command, name):
    text = "\ufeff1 1 2 7 8\r\n\r\n 1\t2.0 \r1 3\n\n"
    assert column(make(text, [LABEL], name=name, command=command)) == [[1, 2], [3]]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("1 5", "the line ends before 'v1'"),
        ("0 2 1 1", "expected the count of 'v0', but got '0'"),
        ("1,5,2,1,1", "expected the count of 'v0', but got '1,5,2,1,1'"),
        ("1 5 2 1", "'v1' has the count 2, but only 1"),
        ("1 5 3 1 1 1", "'v1' takes 2 values, but has 3"),
        ("1 2.5 2 1 1", "'v0' takes whole numbers of 64 bits, but got '2.5'"),
        ("1 18446744073709551616 2 1 1", "'v0' takes whole numbers"),
        ("1 - 2 1 1", "'v0' takes whole numbers"),
        ("1 5 2 1 1,5", "'v1' takes numbers, but got '1,5'"),
        ("1 5 2 1 -.", "'v1' takes numbers"),
        ("1 5 2 1 1 9", "a slot after the last variable's has the count 9"),
    ],
)
def test_a_bad_line_is_named(make, line, problem):
    with pytest.raises(ValueError, match=f"0part, line 3: {problem}"):
        feeds(make(f"1 5 2 1 1\n\n{line}\n1 5 2 1 1\n", [IDS, PAIR]))


def test_lines_are_counted_across_blocks(make):
    with pytest.raises(ValueError, match="line 300001: "):
        make("1 5\n" * 300_000 + "x\n", [LABEL], "InMemoryDataset")


def test_a_failing_command_gives_its_status_and_errors(make):
    with pytest.raises(RuntimeError, match=r"0part with status 3:\nbroken"):
        feeds(make("1 5\n", [LABEL], command="(printf 4; echo broken >&2; exit 3) | cat"))


@pytest.mark.parametrize("command", ["cat", "cat | cat"])
def test_a_cut_gzip_file_is_refused(make, tmp_path, command):
    dataset = make(numbered(range(100)), [LABEL], name=".gz", command=command)
    (tmp_path / "0.gz").write_bytes((tmp_path / "0.gz").read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"0\.gz is not a whole gzip file"):
        feeds(dataset)


def test_python_in_a_command_is_this_one_with_its_release_and_steady_hashes(make, answer_as):
    answer_as("2.4")
    code = 'import os, sys; print(3, len(sys.prefix), os.environ["PADDLEWHEEL_AS"][2], hash("a"))'
    first, second = column(make(["", ""], [IDS], size=1, command=f"python -c '{code}'"))
    assert first == second
    assert first[:2] == [len(sys.prefix), 4]


def test_a_fleet_generator_writes_a_zip_and_refuses_other_slots(capsys):
    class Pairs(paddle.distributed.fleet.MultiSlotDataGenerator):
        def generate_sample(self, line):
            return lambda: [zip("ab", [[1, 2], [0.5]], strict=True), zip("ba", [[1], [2]], strict=True)]

    with pytest.raises(ValueError, match="slots of the first"):
        Pairs().run_from_memory()
    assert capsys.readouterr().out == "2 1 2 1 0.5\n"


def test_places_get_the_files_in_turn(make):
    dataset = make([numbered([1, 2, 3, 4]), numbered([5, 6])], [LABEL])
    loader = fluid.io.DataLoader.from_dataset(dataset, fluid.cpu_places(2), drop_last=False)
    assert [[np.array(feed["v0"]).ravel().tolist() for feed in step] for step in loader] == [[[1, 2], [5, 6]], [[3, 4]]]


def test_shuffles_keep_records_whole_and_slots_shuffle_parts_them(make):
    dataset = make("".join(f"1 a{n} 1 {n} 1 {n}\n" for n in range(1, 41)), [IDS, IDS], KINDS[1], 40, load=False)
    dataset.set_parse_ins_id(True)
    dataset.set_fea_eval(10)
    dataset.preload_into_memory()
    dataset.wait_preload_done()
    np.random.seed(0)
    for shuffle in (dataset.local_shuffle, dataset.global_shuffle):
        (before,) = column(dataset)
        shuffle()
        assert column(dataset) == column(dataset, "v1") != [before]
        assert sorted(*column(dataset)) == list(range(1, 41))
    kept = column(dataset)
    dataset.slots_shuffle(["v1"])
    assert column(dataset) == kept != column(dataset, "v1")
    dataset.slots_shuffle([])
    assert column(dataset, "v1") == kept
    assert dataset.get_memory_data_size() == 40
    dataset.release_memory()
    with pytest.raises(RuntimeError, match="load_into_memory"):
        feeds(dataset)


@pytest.mark.parametrize(
    ("release", "printed"), [("1.8", ["-0.475", "-2.325", "-7.00625"]), ("2.6", ["-1.15", "-4.3"])]
)
def test_training_and_its_reports_are_as_recorded(make, answer_as, capsys, release, printed):
    answer_as(release)
    paddle.enable_static()
    dataset = make("".join(f"2 {n} 1.5\n" for n in range(9)), [PAIR])
    weight = fluid.layers.create_parameter([1], "float32", default_initializer=fluid.initializer.Constant(1))
    loss = fluid.layers.mean(dataset.variables[0] * weight)
    fluid.optimizer.SGD(0.1).minimize(loss)
    executor, seen = fluid.Executor(fluid.CPUPlace()), []
    executor.run(fluid.default_startup_program())

    class Handler(fluid.executor.FetchHandler):
        def handler(self, found):
            seen.append(found["weight"].item())

    executor.infer_from_dataset(dataset=dataset, fetch_handler=Handler({"weight": weight}, period_secs=0))
    assert seen == pytest.approx([0.9, 0.7, 0.4, 0, -0.475], abs=1e-6)
    executor.train_from_dataset(dataset=dataset, fetch_list=[loss], fetch_info=["loss"], print_period=2)
    assert [line.partition(", loss[1]:")[2] for line in capsys.readouterr().out.splitlines()] == [
        f"[{e}]" for e in printed
    ]


def test_the_distributed_forms_take_their_settings_at_once(make):
    first = make(numbered([1, 2, 3]), [LABEL])
    dataset = paddle.distributed.InMemoryDataset()
    dataset.init(batch_size=3, thread_num=2, use_var=first.variables, pipe_command="sort -r")
    dataset._init_distributed_settings(merge_size=-1, fea_eval=True, candidate_size=10, fleet_send_batch_size=8)
    dataset.set_filelist(first.filelist)
    dataset.load_into_memory()
    assert column(dataset) == [[3, 2, 1]]
    dataset._set_batch_size(2)
    assert column(dataset) == [[3, 2], [1]]
    with pytest.raises(ValueError, match="no setting `batchsize`"):
        dataset.update_settings(batchsize=2)


def test_the_fleet_of_parameter_servers_trains_alone_and_refuses_to_serve(make, monkeypatch):
    from paddle.fluid.incubate.fleet.parameter_server.distribute_transpiler import distributed_strategy, fleet

    dataset = make("2 1 3\n", [PAIR])
    weight = fluid.layers.create_parameter([1], "float32", default_initializer=fluid.initializer.Constant(1))
    fleet.init()
    strategy = distributed_strategy.StrategyFactory.create_async_strategy()
    optimizer = fleet.distributed_optimizer(fluid.optimizer.SGD(0.25), strategy)
    optimizer.minimize(fluid.layers.mean(dataset.variables[0] * weight))
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(fleet.startup_program)
    executor.train_from_dataset(fleet.main_program, dataset)
    assert np.array(fluid.global_scope().find_var(weight.name).get_tensor()) == 0.5
    monkeypatch.setenv("TRAINING_ROLE", "PSERVER")
    for serve in (fleet.init, fleet.run_server):
        with pytest.raises(NotImplementedError, match="Parameter servers"):
            serve()


RANK = """
import json, pathlib, numpy as np, paddle
from paddle.distributed import fleet

paddle.enable_static()
fleet.init(is_collective=True)
x, seen, found = paddle.static.data("x", [None, 1]), [], {}
paddle.static.py_func(lambda x: seen.append(int(np.array(x).item())), x, None)
fleet.distributed_optimizer(paddle.optimizer.SGD(0.1)).minimize(paddle.static.nn.fc(x, 1).mean())
executor = paddle.static.Executor()
executor.run(paddle.static.default_startup_program())
for case in ("streamed", "split", "held", "dealt"):
    dataset = (paddle.distributed.InMemoryDataset if case in ("held", "dealt") else paddle.distributed.QueueDataset)()
    dataset.init(use_var=[x])
    files = ["a", "b"][:: 1 - 2 * fleet.worker_index()]
    dataset.set_filelist(fleet.util.get_file_shard(["a", "b"]) if case == "split" else files)
    if case in ("held", "dealt"):
        dataset.load_into_memory()
    if case == "dealt":
        dataset.global_shuffle(fleet)
        found["size"] = dataset.get_shuffle_data_size(fleet)
    executor.train_from_dataset(dataset=dataset)
    found[case], seen[:] = seen[:], []
pathlib.Path(f"{fleet.worker_index()}.json").write_text(json.dumps(found))
"""


@pytest.mark.long
def test_ranks_share_uneven_files_and_train_on_every_record(tmp_path):
    for name, text in {"rank.py": RANK, "a": numbered(range(1, 7)), "b": numbered([7])}.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "paddle.distributed.launch", "--nproc_per_node=2", "rank.py"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=150)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    for case in ("streamed", "split", "held"):
        assert (first[case], second[case]) == ([1, 2, 4, 6], [7, 3, 5, 6])
    assert {*first["dealt"], *second["dealt"]} == set(range(1, 8))
    assert (len(first["dealt"]), len(second["dealt"]), first["size"]) == (4, 4, 7)
