"""Loading and compiling programs, and calling their methods on NumPy arrays."""

import gc
import re
from concurrent.futures import ThreadPoolExecutor

import etlens
import numpy as np
import pytest
from fixture_calls import assert_close, expected, inputs
from harness import FAULTS, MODELS

MLP = MODELS / "mlp"
(X,), (Y,) = inputs("mlp"), expected("mlp")


def refused(message):
    return pytest.raises(etlens.Error, match=re.escape(message))


SOURCES = {
    "path": lambda: etlens.load(MLP / "model.pte"),
    "text": lambda: etlens.load(str(MLP / "model.pte")),
    "folder": lambda: etlens.load(MLP),
    "bytes": lambda: etlens.load((MLP / "model.pte").read_bytes()),
    "memoryview": lambda: etlens.load(memoryview((MLP / "model.pte").read_bytes())),
    "bundle": lambda: etlens.load(MLP / "model.bpte"),
    "faithful": lambda: etlens.load(MLP, mode="faithful", threads=1),
    "plain": lambda: etlens.load(MLP, mode="plain"),
    "export": lambda: etlens.compile(MLP / "model.pt2"),
    "export bytes": lambda: etlens.compile((MLP / "model.pt2").read_bytes(), optimize=False),
    "record": lambda: etlens.compile(MLP / "model.etrecord"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_gives_the_same_program(source):
    program = SOURCES[source]()
    assert program.buffer[4:8] == b"ET12"
    assert_close(program(X), Y)


def test_a_program_describes_itself():
    program = etlens.load(MLP)
    assert list(program.methods) == ["forward"]
    assert (program.forward.arena_sizes, program.forward.instructions) == ([704], 5)
    assert "forward" in repr(program) and "forward" in dir(program)
    assert re.search(r"activation.*aten::relu.out", program.listing())
    assert "@1+" in program.listing(memory=True)


def test_a_saved_program_loads_again(tmp_path):
    etlens.compile(MLP / "model.pt2").save(tmp_path / "a.pte", record=tmp_path / "a.etrecord")
    program = etlens.load(tmp_path)
    program.save(tmp_path / "a.pte")
    assert_close(program(X), Y)
    assert "layer10" in program.listing()


def test_external_weights_come_as_paths_or_bytes():
    paths = [MODELS / "external_weights" / name for name in ("model.pte", "model.ptd")]
    for files in paths, [path.read_bytes() for path in paths]:
        found = etlens.load(*files)(*inputs("external_weights"))
        assert_close(found, *expected("external_weights"))
    with refused(".ptd"):
        etlens.load(paths[0])(*inputs("external_weights"))


def test_methods_are_attributes():
    folder = MODELS / "two_methods"
    compiled = etlens.compile({name: folder / f"{name}.pt2" for name in ("encode", "decode")})
    for program in etlens.load(folder), compiled:
        assert_close(program.encode(*inputs("two_methods")), *expected("two_methods"))
        assert_close(program.decode(*inputs("two_methods", 1)), *expected("two_methods", 1))
        with refused("no method called forward. Choose one of: "):
            program(X)
        assert not hasattr(program, "forward")


def test_mistyped_names_get_a_suggestion():
    program = etlens.load(MODELS / "two_methods")
    with refused("no method called encod. Did you mean encode? Choose one of: "):
        program.method("encod")
    for given, meant in ("encod", "encode"), ("write_trce", "write_trace"):
        with pytest.raises(AttributeError, match=rf"Did you mean {meant}\? "):
            getattr(program, given)
    with refused("there is no mode called faithfull. Did you mean faithful? "):
        etlens.load(MLP, mode="faithfull")
    with refused("Did you mean module? "):
        etlens.size(MLP, by="modules")


def test_a_lone_method_needs_no_name():
    program = etlens.compile(MLP / "model.pt2", method="encode")
    assert list(program.methods) == ["encode"]
    assert_close(program(X), Y)


@pytest.fixture(params=["model.pte", "model.pt2"])
def containers(request):
    """Upstream's compiler and ours each write the containers."""
    make = etlens.load if request.param == "model.pte" else etlens.compile
    return make(MODELS / "containers" / request.param)


def test_containers_and_keywords(containers):
    left, right, scale, _, bias = inputs("containers")
    total, scaled, difference, _ = expected("containers")
    batch = {"scale": scale, "pair": (left, right)}  # In another order than it was exported.
    for result in containers(batch, 3, bias=bias), containers(batch, 3, bias):
        assert list(result) == ["total", "extras"]
        assert [type(result["extras"]), type(result["extras"][1])] == [list, tuple]
        assert_close(result["total"], total)
        assert_close(result["extras"][0], scaled)
        assert_close(result["extras"][1][0], difference)
        assert result["extras"][1][1] == 4
    assert_close(containers.forward.run_flat([left, right, scale, np.int64(3), bias])[0], total)


def test_a_wrong_container_is_named_by_its_place(containers):
    left, right, scale, _, bias = inputs("containers")
    batch = {"pair": [left, right], "scale": scale}
    with refused("args[0] should have the keys ['pair', 'scale'], not ['pair']"):
        containers({"pair": [left, right]}, 3, bias=bias)
    with refused("args[0]['pair'] should have 2 items, not 1"):
        containers(batch | {"pair": [left]}, 3, bias=bias)
    with refused("args[0] should be a dict"):
        containers(left, 3, bias=bias)
    with refused("kwargs should have the keys ['bias'], not ['offset']"):
        containers(batch, 3, offset=bias)
    with refused("it was given ['bias'] twice"):
        containers(batch, 3, bias, bias=bias)
    with refused("it takes 2 positional arguments and the keywords ['bias'], but got 1"):
        containers(batch)
    with refused("input 3 of forward"):
        containers(batch, 4, bias=bias)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def record_field(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("flag", "u1")])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "every other": lambda x: x.repeat(2, axis=1)[:, ::2],
    "backwards": lambda x: x[::-1].copy()[::-1],
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": unaligned,
    "field": record_field,
    "list": np.ndarray.tolist,
    "buffer": memoryview,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_taken(layout):
    assert_close(etlens.load(MLP)(LAYOUTS[layout](X)), Y)


def test_a_broadcast_input():
    assert_close(etlens.load(MLP)(np.broadcast_to(X[0], X.shape)), Y[[0, 0]])


@pytest.mark.parametrize("name", ["channels_last", "dynamic", "several_results", "cond", "scan"])
def test_each_call_matches_eager(name):
    method = etlens.load(MODELS / name).forward
    for call in range(len(list((MODELS / name / "io").iterdir()))):
        outputs = method.run_flat(inputs(name, call))
        for found, wanted in zip(outputs, expected(name, call), strict=True):
            assert_close(found, wanted)


def test_none_is_an_output():
    assert etlens.load(MODELS / "none_output")(*inputs("none_output"))[1] is None


def test_state_persists_and_belongs_to_one_program():
    for _ in range(2):
        program = etlens.compile(MODELS / "stateful" / "model.pt2")
        for call in range(3):
            assert_close(program(*inputs("stateful", call)), *expected("stateful", call))


def test_results_and_methods_outlive_their_program():
    method = etlens.load((MLP / "model.pte").read_bytes()).forward
    gc.collect()
    first = method(X)
    method(X * 2)[...] = 0
    del method
    gc.collect()
    assert_close(first, Y)


def test_threads_share_a_program():
    program, scaled = etlens.load(MLP), [X * np.float32(scale) for scale in range(200)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(program, scaled)), list(map(program, scaled)))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (X[:1], "expected f32[2, 8], but got f32[1, 8]"),
        (X.astype("float64"), "expected f32[2, 8], but got f64[2, 8]"),
        (None, "input 0 of forward"),
        (1.5, "input 0 of forward"),
        ({}, "a value is a dict"),
        ([[1], [1, 2]], "no array of float32"),
        (np.array(["a"]), "an array has the dtype <U1"),
        (np.array([None]), "an array has the dtype object"),
    ],
)
def test_a_bad_input_is_refused_and_does_no_harm(value, message):
    program = etlens.load(MLP)
    with refused(message):
        program(value)
    assert_close(program(X), Y)


def test_a_list_of_fractions_is_not_cut_to_integers():
    with refused("no array of int64"):
        etlens.load(MODELS / "bad_index")([0.5, 1, 2])


def test_a_failing_operator_is_traced_to_its_source():
    with pytest.raises(etlens.Error, match=r"embedding(.|\n)*models\.py:\d+"):
        etlens.load(MODELS / "bad_index")(*inputs("bad_index"))


def test_bad_files_and_options_are_refused(tmp_path):
    with refused("absent.pte"):
        etlens.load(tmp_path / "absent.pte")
    with refused("it is not an ExecuTorch file"):
        etlens.load(b"neither a program nor anything else")
    with refused("model.pte"):
        etlens.load((MLP / "model.pte").read_bytes()[:200])
    with refused("it is a PyTorch export"):
        etlens.load(MLP / "model.pt2")
    with refused("it is a program"):
        etlens.compile(MLP / "model.pte")
    with refused("int is not a file"):
        etlens.load(3)
    with refused("fast"):
        etlens.load(MLP, mode="fast")
    with refused("threads"):
        etlens.load(MLP, threads=-1)
    with refused("has no record"):
        etlens.load(MLP / "model.pte").save(tmp_path / "a.pte", tmp_path / "a.etrecord")
    assert not list(tmp_path.iterdir())


def test_a_delegated_program_runs():
    delegated, portable = (etlens.load(path)(X) for path in (MLP / "xnnpack", MLP))
    np.testing.assert_allclose(delegated, portable, rtol=1e-4, atol=1e-6)


def test_an_unsound_plan_warns_at_the_callers_line():
    with pytest.warns(RuntimeWarning, match="memory plan of forward is unsound") as caught:
        etlens.load(FAULTS / "overwritten")(*inputs("overwritten", root=FAULTS))
    assert caught[0].filename == __file__
