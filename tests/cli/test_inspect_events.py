"""The Inspector's semantics, one at a time, on dumps that are built by hand."""

import struct

import pytest
from dump_builder import FLOAT32, allocation, logged, run, span, tensor, write_dump
from harness import MODELS, etlens, etlens_json, refusal
from zip_editor import edited_zip


@pytest.fixture
def dump(tmp_path):
    def write(*runs, values=None, size_prefix=True):
        if values is not None:
            (tmp_path / "run.bin").write_bytes(values)
        return write_dump(tmp_path / "run.etdp", runs, size_prefix)

    return write


def events_of(*arguments):
    (block,) = etlens_json("inspect", *arguments)["blocks"]
    return block["events"]


def rows_of(*arguments):
    (profile,) = etlens_json("inspect", *arguments, "--unit", "ns")["profiles"]
    return {row["name"]: row["avg"] for row in profile["rows"]} | {"?": profile["unexplained"]}


def test_runs_merge_by_name_events_and_test_case(dump):
    a, b = span("a", 0, 1, 0), span("b", 0, 1, 0)
    runs = run([a]), run([b]), run([a]), run([a], index=1), run([a], "Other"), run(None)
    blocks = etlens_json("inspect", dump(*runs))["blocks"]
    assert [(x["name"], x["runs"], x["bundled_input_index"]) for x in blocks] == [
        ("Execute", 2, None),
        ("Execute", 1, None),
        ("Execute", 1, 1),
        ("Other", 1, None),
    ]


@pytest.mark.parametrize("size_prefix", [True, False])
def test_statistics(dump, size_prefix):
    runs = [run([span("op", 5, 5 + ticks * 10**6, 0)]) for ticks in (4, 1, 2, 3)]
    (event,) = events_of(dump(*runs, size_prefix=size_prefix))
    assert event["raw"] == [4, 1, 2, 3]
    found = [event[key] for key in ("p10", "p50", "p90", "avg", "min", "max")]
    assert found == pytest.approx([1.3, 2.5, 3.7, 2.5, 1, 4])


def test_events_of_one_site_stay_together(dump):
    events = span("a", 0, 1, 0), span("b", 0, 1, 1), span("c", 0, 1, 0)
    assert [event["name"] for event in events_of(dump(run(events)))] == ["a", "c", "b"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], 0.003),
        (["--unit", "us"], 3),
        (["--source-unit", "ms", "--unit", "s"], 3),
        (["--source_time_scale", "us", "--target_time_scale", "ns"], 3e6),
        (["--source-unit", "cycles"], 3000),
    ],
)
def test_time_scales(dump, flags, expected):
    (event,) = events_of(dump(run([span("op", 0, 3000, 0)])), *flags)
    assert event["raw"] == pytest.approx([expected])


def test_cycles_pair_only_with_cycles(dump):
    path = dump(run([span("op", 0, 1, 0)]))
    assert "cannot convert" in refusal("inspect", path, "--source-unit", "cycles", "--unit", "ms")


def test_a_32_bit_counter_wraps_before_scaling(dump):
    events = span("op", 2**32 - 400, 600, 0), span(None, 2**32 - 1, 0, 0, delegate=1)
    assert [e["raw"] for e in events_of(dump(run(events)), "--unit", "us")] == [[1], [0.001]]
    assert "starts at 4294967296" in refusal("inspect", dump(run([span("op", 2**32, 5, 0)])))


def test_a_loop_keeps_every_iteration(dump):
    once = [span("body", 0, 2, 0)]
    path = dump(run([*once, span("body", 2, 6, 0)]), run(once))
    assert events_of(path, "--unit", "ns")[0]["raw"] == [2, 4, 2]
    assert rows_of(path)["body"] == 4


def test_skip_leaves_out_the_first_calls(dump):
    path = dump(*(run([span("op", 0, ticks, 0)]) for ticks in (90, 1, 2)))
    assert events_of(path, "--unit", "ns", "--skip", 1)[0]["raw"] == [1, 2]
    assert "only 3 calls" in refusal("inspect", path, "--skip", 3)


def test_delegate_ids_and_metadata(dump):
    events = span(None, 0, 1, 0, delegate=0, metadata=b"\0\xff"), span(None, 0, 1, 0, delegate="x")
    number, text = events_of(dump(run(events)))
    assert (number["name"], number["delegate_debug_identifier"]) == ("0", 0)
    assert number["delegate_debug_metadata"] == ["00ff"]
    assert (text["delegate_debug_identifier"], text["is_delegated_op"]) == ("x", True)


def test_delegate_events_resolve_exactly_first(dump, tmp_path):
    inner = {"12": [1], "2": [2], "gemm": [3], "gemm_big": [1, 2]}
    maps = {"delegate_map": {"forward": {"0": {"name": "Npu", "delegate_map": inner}}}}
    record = edited_zip(MODELS / "mlp/xnnpack/model.etrecord", tmp_path / "record", maps)
    ids = 12, 2, 22, "gemm", "gemm_big #1", "other"
    events = events_of(dump(run([span(None, 0, 1, 0, delegate=id) for id in ids])), record)
    assert [event["debug_handles"] for event in events] == [[1], [2], [], [3], [1, 2], []]
    assert {event["delegate_backend_name"] for event in events} == {"Npu"}
    assert (events[0]["op_types"], events[0]["module"]) == (["aten.linear.default"], "layer1")


def test_a_delegate_event_without_a_map_takes_all_nodes_and_says_so(dump):
    path = dump(run([span(None, 0, 1, 0, delegate=7)]))
    result = etlens_json("inspect", path, MODELS / "mlp/model.etrecord")
    assert result["blocks"][0]["events"][0]["debug_handles"] == [1]
    assert "no delegate map for instruction 0" in result["notes"][0]


def test_a_delegate_call_is_never_counted_with_its_inner_events(dump):
    def call(inner_ticks):
        inner = [span(None, 0, inner_ticks, 0, delegate=f"Add #{n}") for n in (1, 2)]
        return run([*inner, span("DELEGATE_CALL", 0, 50, 0), span("Method::execute", 0, 60)])

    assert rows_of(dump(call(20)), "--by", "op") == {
        "Add": 40,
        "delegate call, the rest": 10,
        "?": 10,
    }
    assert rows_of(dump(call(20)), "--by", "backend") == {"delegate": 50, "?": 10}
    assert rows_of(dump(call(900))) == {"delegate call": 50, "?": 10}


def test_values_without_time(dump):
    values = logged(3, 4, name="count"), logged(2.5, 4), logged(True, 4, delegate="flag")
    plain, inner = events_of(dump(run(values)))
    assert (plain["name"], plain["raw"], plain["p50"]) == ("count", [], None)
    assert [(v["dtype"], v["sum"]) for v in plain["values"]] == [("int64", 3), ("float64", 2.5)]
    assert (inner["name"], inner["values"][0]["dtype"]) == ("flag", "bool")


def test_unflagged_scalars_after_the_call_are_outputs(dump):
    events = span("Method::execute", 0, 1), logged(tensor(FLOAT32, [1], 0), is_output=True)
    path = dump(run([*events, logged(7)]), values=struct.pack("<f", 1.5))
    (block,) = etlens_json("inspect", path)["blocks"]
    assert [output["sum"] for output in block["outputs"]] == [1.5, 7]
    assert block["events"][0]["values"] == []


@pytest.mark.parametrize(
    ("code", "name", "data", "total"),
    [
        (5, "float16", struct.pack("<2e", 1.5, -4), -2.5),
        (15, "bfloat16", b"\xc0\x3f\x00\x40", 3.5),
        (24, "float8_e4m3fn", b"\x38\x7e", 449),
        (28, "uint32", struct.pack("<2I", 2**31, 1), 2**31 + 1),
        (29, "uint64", struct.pack("<2Q", 2**63, 0), 2**63),
        (12, "qint8", b"\xff\x03", 2),
    ],
)
def test_dtypes_that_upstream_refuses(dump, code, name, data, total):
    (event,) = events_of(dump(run([logged(tensor(code, [2], 1), 0)]), values=b"\0" + data))
    assert (event["values"][0]["dtype"], event["values"][0]["sum"]) == (name, total)


def test_strides_lists_and_empty_tensors(dump):
    tensors = [tensor(FLOAT32, [2], 0, strides=[2]), tensor(FLOAT32, [0, 3], -1)]
    (event,) = events_of(dump(run([logged(tensors, 0)]), values=struct.pack("<3f", 1, 100, 2)))
    assert [(v["shape"], v["sum"]) for v in event["values"]] == [([2], 3), ([0, 3], 0)]


def test_tensors_without_a_buffer_have_no_data(dump):
    result = etlens_json("inspect", dump(run([logged(tensor(FLOAT32, [2], 0), 0)])))
    (value,) = result["blocks"][0]["events"][0]["values"]
    assert (value["shape"], value["has_data"], value["sum"]) == ([2], False, None)
    assert "no data" in result["notes"][0]


def test_values_are_kept_per_run(dump):
    runs = [run([logged(tensor(FLOAT32, [1], offset), 3)]) for offset in (0, 4, 8)]
    path = dump(*runs, values=struct.pack("<3f", float("nan"), float("nan"), 5))
    assert events_of(path)[0]["values"][0]["sum"] == "NaN"
    assert events_of(path, "--run", 2)[0]["values"][0]["sum"] == 5
    (note,) = etlens_json("inspect", path)["notes"]
    assert "1 of 3 disagree with run 0, and run 2 does from instruction 3" in note


def test_allocations(dump):
    events = allocation(2, 64), allocation(2, 16), allocation(1, 8), span("op", 0, 1, 0)
    (block,) = etlens_json("inspect", dump(run(events, allocators=["a", "b"])))["blocks"]
    assert block["allocations"] == [
        {"allocator": "b", "count": 2, "bytes": 80},
        {"allocator": "a", "count": 1, "bytes": 8},
    ]


def test_names_stay_text(dump):
    path = dump(run([span("=evil\x1b[2J\n", 0, 1, 0)]))
    assert "=evil\\x1b[2J\\x0a" in etlens("inspect", path).stdout
    assert ",'=evil" in etlens("inspect", path, "--format", "csv").stdout
    assert events_of(path)[0]["name"] == "=evil\x1b[2J\n"


def test_an_empty_trace_says_how_to_turn_tracing_on(dump, tmp_path):
    assert "EXECUTORCH_ENABLE_EVENT_TRACER" in refusal("inspect", dump(run(None)))
    (tmp_path / "empty").touch()
    assert "EXECUTORCH_ENABLE_EVENT_TRACER" in refusal("inspect", tmp_path / "empty")


def test_a_backend_may_name_the_unit_of_its_events(tmp_path):
    figures = {"rpc (us)": 4000, "all (cycles)": 1200, "conv (cycles)": 900, "ddr (bytes)": 64}
    events = [span(None, 0, figure, 0, name) for name, figure in figures.items()]
    events += [span("DELEGATE_CALL", 100, 5_000_100, 0), span("Method::execute", 100, 5_000_100)]
    trace = write_dump(tmp_path / "run.etdp", [run(events)])

    result = etlens_json("inspect", trace)
    found = {
        event["name"]: (event["avg"], event["unit"]) for event in result["blocks"][0]["events"]
    }
    assert [found[name] for name in figures] == [
        (4, "ms"),
        (1200, "cycles"),
        (900, "cycles"),
        (64, "bytes"),
    ]
    assert [(row["name"], row["avg"]) for row in result["profiles"][0]["rows"]] == [
        ("delegate call", 5)
    ]
    assert "1,200 cycles 0 all (cycles)" in " ".join(etlens("inspect", trace).stdout.split())
