"""Methods share their buffers as in PyTorch: in our programs and upstream's, on both runtimes."""

import copy
import itertools

import etlens as package
import numpy as np
import pytest
import torch
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.exir.passes import MemoryPlanningPass
from executorch.runtime import Runtime
from harness import etlens, etlens_json

pytestmark = pytest.mark.filterwarnings("ignore")

METHODS = ("store", "add", "read", "other")
CALLS = ("read", "store", "add", "other", "read", "add", "other", "add", "read")
EXAMPLE = (torch.ones(4),)


class Cache(torch.nn.Module):
    def __init__(self, start):
        super().__init__()
        self.register_buffer("_kv", torch.full((4,), start))
        self.register_buffer("count", torch.full((4,), 2 * start))

    def store(self, x):
        self._kv.copy_(x * 2)
        return x + 1

    def add(self, x):
        self._kv.add_(x)
        return self._kv * 3

    def read(self, x):
        return self._kv.exp() + x, self._kv

    def other(self, x):
        self.count.add_(1)
        return torch.sin(x * 100) + self.count


class Entry(torch.nn.Module):
    def __init__(self, cache, method):
        super().__init__()
        self.cache, self.method = cache, method

    def forward(self, x):
        return getattr(self.cache, self.method)(x)


def exports(cache):
    return {name: torch.export.export(Entry(cache, name), EXAMPLE) for name in METHODS}


def argument(call):
    return torch.arange(4.0) / 8 + call / 4


def eager(cache, calls):
    cache = copy.deepcopy(cache)
    for call, name in enumerate(calls):
        result = getattr(cache, name)(argument(call))
        yield (result[0] if name == "read" else result).numpy().copy()


def on_stock(program, calls):
    """Each method is loaded only when it is first called."""
    loaded, methods = Runtime.get().load_program(program), {}
    for call, name in enumerate(calls):
        if name not in methods:
            methods[name] = loaded.load_method(name)
        yield methods[name].execute([argument(call)])[0].numpy().copy()


def call_flags(folder, calls, expected=()):
    flags = []
    for call, (name, output) in enumerate(itertools.zip_longest(calls, expected)):
        (folder / str(call)).mkdir(exist_ok=True)
        np.save(folder / str(call) / "input_0.npy", argument(call).numpy())
        if output is not None:
            np.save(folder / str(call) / "expected_0.npy", output)
        flags += ["--call", f"{name}={folder / str(call)}"]
    return flags


def on_etlens(program, calls, mode="tuned"):
    flags, out = call_flags(program.parent, calls), program.parent / "out"
    assert etlens_json("run", program, *flags, "--mode", mode, "--output-dir", out)["mode"] == mode
    return [np.load(out / str(call) / "output_0.npy") for call in range(len(calls))]


def assert_same(found, wanted):
    np.testing.assert_allclose(list(found), list(wanted), 1e-4, 1e-4)


def saved(programs, folder):
    for name, program in programs.items():
        torch.export.save(program, folder / f"{name}.pt2")
    return [f"{name}={folder / name}.pt2" for name in programs]


@pytest.fixture(scope="module", params=[0.0, 0.5])
def cache(request):
    return Cache(request.param)


@pytest.fixture(scope="module")
def sources(cache, tmp_path_factory):
    return saved(exports(cache), tmp_path_factory.mktemp("exports"))


@pytest.mark.parametrize("level", ["0", "1"])
def test_our_program_gives_pytorchs_outputs_in_any_order(cache, sources, level, tmp_path):
    program = tmp_path / "model.pte"
    report = etlens_json("compile", *sources, "-o", program, "-O", level)
    assert report["share_memory_arenas"]
    assert report["shared_state"] == [
        {"name": "cache._kv", "type": "f32[4]", "bytes": 16, "methods": ["store", "add", "read"]}
    ]
    for order in itertools.permutations(METHODS):
        assert_same(on_stock(program, order * 2), eager(cache, order * 2))
    for mode in ("tuned", "faithful", "plain"):
        assert_same(on_etlens(program, CALLS, mode), eager(cache, CALLS))
    assert etlens_json("verify", program)["problems"] == []


def test_compile_says_what_the_app_must_set(sources, tmp_path):
    text = etlens("compile", *sources, "-o", tmp_path / "model.pte").stdout
    assert "cache._kv" in text and "share_memory_arenas=true" in text


def test_the_buffer_keeps_its_name_and_its_weights_may_be_apart(cache, sources, tmp_path):
    program, weights = tmp_path / "model.pte", tmp_path / "model.ptd"
    etlens("compile", *sources, "-o", program, "--weights", weights)
    loaded = Runtime.get().load_program(program, data_path=weights)
    method = loaded.load_method("add")
    method.execute(EXAMPLE)
    assert_same(method._method.get_attribute("cache._kv"), cache._kv + 1)


def test_separate_state_gives_each_method_its_own(cache, sources, tmp_path):
    program = tmp_path / "model.pte"
    report = etlens_json("compile", *sources, "-o", program, "--separate-state")
    assert (report["shared_state"], report["share_memory_arenas"]) == ([], False)
    own = {name: Entry(copy.deepcopy(cache), name) for name in METHODS}
    results = [own[name](argument(call)) for call, name in enumerate(CALLS)]
    wanted = [each[0] if isinstance(each, tuple) else each for each in results]
    assert_same(on_stock(program, CALLS), wanted)
    assert_same(on_etlens(program, CALLS), wanted)


def test_buffers_that_start_differently_are_not_shared_and_compile_says_so(tmp_path):
    programs = {"a": exports(Cache(1.0))["add"], "b": exports(Cache(2.0))["add"]}
    program = tmp_path / "model.pte"
    report = etlens_json("compile", *saved(programs, tmp_path), "-o", program)
    assert (report["shared_state"], report["mismatched_state"]) == ([], ["cache._kv"])
    wanted = [3 * (1 + argument(0)), 3 * (2 + argument(1)), 3 * (1 + argument(0) + argument(2))]
    assert_same(on_stock(program, "aba"), wanted)


def test_python_shares_unless_it_is_told_not_to(cache):
    for separate_state, added in ((False, 2 * EXAMPLE[0]), (True, cache._kv)):
        program = package.compile(exports(cache), separate_state=separate_state)
        program.store(*EXAMPLE)
        assert_same(program.add(*EXAMPLE), 3 * (added + 1))


def test_a_bundle_keeps_the_order_of_its_calls(cache, sources, tmp_path):
    program, bundle = tmp_path / "model.pte", tmp_path / "model.bpte"
    etlens("compile", *sources, "-o", program, "--record", tmp_path / "model.etrecord")
    calls = ("add", "store", "add", "other")
    etlens("bundle", program, *call_flags(tmp_path, calls, list(eager(cache, calls))), "-o", bundle)
    assert [case["method"] for case in etlens_json("run", bundle)["test_cases"]] == list(calls)
    assert len(etlens_json("run", bundle, "--method", "add")["test_cases"]) == 2
    assert [result.passed for result in package.load(bundle).run_tests()] == [True] * 4
    assert etlens_json("compare", bundle, tmp_path / "model.etrecord")["passed"]


@pytest.mark.parametrize("has_names", [True, False])
def test_upstreams_sharing_survives_running_and_planning(has_names, tmp_path):
    cache, program, planned = Cache(0.0), tmp_path / "model.pte", tmp_path / "planned.pte"
    config = ExecutorchBackendConfig(
        memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=True),
        emit_mutable_buffer_names=has_names,
    )
    program.write_bytes(to_edge(exports(cache)).to_executorch(config).buffer)
    etlens("plan", program, "-o", planned)
    assert_same(on_stock(planned, CALLS), eager(cache, CALLS))
    for mode in ("tuned", "faithful"):
        assert_same(on_etlens(program, CALLS, mode), eager(cache, CALLS))


def test_a_trace_of_several_methods_agrees_with_our_record(cache, sources, tmp_path):
    program, record = tmp_path / "model.pte", tmp_path / "model.etrecord"
    etlens("compile", *sources, "-o", program, "--record", record)
    trace = ["--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"]
    etlens("run", program, *call_flags(tmp_path, CALLS), *trace)
    assert etlens_json("verify", program, record)["problems"] == []
    etlens("inspect", tmp_path / "run.etdp", program, record)
    etlens("compare", tmp_path / "run.etdp", program, record)


class Halves(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("kv", torch.zeros(2, 4))
        self.register_buffer("k", self.kv[0])
        self.register_buffer("v", self.kv[1])

    def store(self, x):
        self.k.add_(x)
        return x + 1

    def add(self, x):
        self.kv.add_(x)
        return x + 2

    def read(self, x):
        return (self.v + x,)

    def other(self, x):
        return self.kv.sum(0) + x


def test_methods_share_buffers_that_are_views_of_one_another(tmp_path):
    sources = []
    for name, exported in exports(Halves()).items():
        torch.export.save(exported, tmp_path / f"{name}.pt2")
        sources.append(f"{name}={tmp_path / name}.pt2")
    etlens("compile", *sources, "-o", tmp_path / "model.pte")
    np.testing.assert_allclose(
        list(on_stock(tmp_path / "model.pte", CALLS)), list(eager(Halves(), CALLS))
    )
