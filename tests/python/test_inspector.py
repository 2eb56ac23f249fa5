"""etlens.Inspector without torch. tests/upstream holds it against upstream's."""

import csv
import io
import math
import sys
import warnings

import etlens
import numpy as np
import pytest
from dump_builder import FLOAT32, logged, run, span, tensor, write_dump
from etlens.inspector import Inspector, PerfData, TimeScale, compare_results
from harness import FAULTS, MODELS

MLP = MODELS / "mlp"


def inspect(case, **options):
    return Inspector(
        MODELS / case / "run.etdp", etrecord=MODELS / case / "model.etrecord", **options
    )


def events_of(tmp_path, runs, **options):
    return Inspector(write_dump(tmp_path / "run.etdp", runs), **options).event_blocks[0].events


def tsv_rows(inspector, **options):
    text = io.StringIO()
    inspector.save_data_to_tsv(text, **options)
    return list(csv.DictReader(io.StringIO(text.getvalue()), delimiter="\t"))


@pytest.fixture
def gaps(monkeypatch):
    """calculate_numeric_gap as a list of rows, so that it needs no pandas."""

    class Rows(list):
        def __init__(self, rows, columns):
            super().__init__(rows)
            self.attrs = {}

    monkeypatch.setattr("etlens.inspector._inspector.require_pandas", lambda: None)
    monkeypatch.setattr("etlens.inspector._inspector.data_frame", Rows)
    return lambda case, *args, **options: inspect(case).calculate_numeric_gap(*args, **options)


def test_events_have_times_places_and_values():
    block = inspect("mlp").event_blocks[1]
    event = next(event for event in block.events if event.name == "native_call_addmm.out")
    assert (block.name, block.method) == ("Execute", "forward")
    assert event.operator in event.op_types
    assert len(event.perf_data.raw) == len(event.start_time) > 0
    assert all("forward" in trace for trace in event.stack_traces.values())
    assert isinstance(event.debug_data[0], np.ndarray)
    assert event.asdict(" (ms)")["avg (ms)"] == event.perf_data.avg
    np.testing.assert_allclose(block.run_output[0], np.load(MLP / "io/0/expected_0.npy"), atol=1e-5)


def test_statistics_are_numpys():
    times = PerfData([4.0, 1.0, 9.0, 2.0])
    assert [times.p10, times.p50, times.p90] == pytest.approx(
        np.percentile(times.raw, [10, 50, 90])
    )
    assert (times.avg, times.min, times.max) == (4, 1, 9)


def test_time_scales(tmp_path):
    runs = [run([span("a", 1000, 3000)])]
    assert events_of(tmp_path, runs)[0].perf_data.raw == [0.002]
    assert events_of(tmp_path, runs, source_time_scale=TimeScale.US)[0].perf_data.raw == [2]
    assert events_of(tmp_path, runs, target_time_scale="us")[0].perf_data.raw == [2]
    cycles = dict.fromkeys(["source_time_scale", "target_time_scale"], TimeScale.CYCLES)
    assert events_of(tmp_path, runs, **cycles)[0].perf_data.raw == [2000]


@pytest.mark.parametrize(
    "error, options",
    [
        (ValueError, {"etdump_path": None}),
        (ValueError, {"etdump_data": b""}),
        (ValueError, {"run": -1}),
        (ValueError, {"source_time_scale": "weeks"}),
        (TypeError, {"etrecord": 3}),
        (RuntimeError, {"source_time_scale": TimeScale.CYCLES}),
        (FileNotFoundError, {"debug_buffer_path": MLP / "absent.bin"}),
        (etlens.Error, {"etdump_path": None, "etdump_data": b"not a trace"}),
        (etlens.Error, {"etrecord": MODELS / "cnn/model.etrecord"}),
    ],
)
def test_bad_arguments(error, options):
    with pytest.raises(error):
        Inspector(**{"etdump_path": MLP / "run.etdp"} | options)


def test_tensors_without_data_are_none():
    with pytest.warns(UserWarning, match="debug_buffer_path"):
        inspector = Inspector(etdump_data=(MLP / "run.etdp").read_bytes())
    assert inspector.event_blocks[1].run_output == [None]


def test_a_tensor_list_stays_a_list(tmp_path):
    (tmp_path / "run.bin").write_bytes(np.float32([1, 2]).tobytes())
    pair = [tensor(FLOAT32, [1], 0), tensor(FLOAT32, [1], 4)]
    (event,) = events_of(tmp_path, [run([logged(pair, 0), logged(7, 0)])])
    assert event.debug_data == [[1, 2], 7]
    assert event.perf_data is None


def test_runs_that_disagree():
    with pytest.warns(UserWarning, match="Values differ"):
        last = inspect("varied_inputs", run=2).event_blocks[1].run_output[0]
    np.testing.assert_allclose(last, np.load(MODELS / "varied_inputs/io/2/expected_0.npy"), 1e-4)
    with pytest.raises(AssertionError, match="run 1 logged other values") as raised:
        inspect("varied_inputs", strict=True)
    assert raised.type is etlens.InconsistentRunsError
    inspect("nan", strict=True)


@pytest.mark.filterwarnings("ignore:.*did not finish")
def test_a_backends_events(tmp_path):
    runs = [
        run([span(None, 10, 30, 0, 12, b"\x01"), span("DELEGATE_CALL", 0, 10**6, 0)]),
        run([span(None, 2**32 - 5, 5, 0, 12), span("DELEGATE_CALL", 0, 10**6, 0)]),
    ]
    inspector = Inspector(
        write_dump(tmp_path / "run.etdp", runs),
        delegate_metadata_parser=lambda blobs: {"sizes": [len(blob) for blob in blobs], "raw": 1},
        delegate_time_scale_converter=lambda name, ticks: ticks * int(name),
    )
    inner, call = inspector.event_blocks[0].events
    assert (inner.delegate_debug_identifier, inner.is_delegated_op) == (12, True)
    assert (inner.perf_data.raw, call.perf_data.raw) == ([240, 120], [1, 1])
    assert inner.raw_delegate_debug_metadatas == [b"\x01", b""]
    rows = tsv_rows(inspector, include_delegate_debug_data=True)
    assert [(row["sizes"], row["delegate_raw"]) for row in rows] == [("[1, 0]", "1"), ("", "")]


def test_only_a_data_frame_needs_pandas(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "pandas", None)
    inspector = inspect("mlp")
    inspector.print_data_tabular()
    printed = capsys.readouterr().out
    assert "p50 (ms)" in printed and "native_call_addmm.out" in printed
    assert "OPERATOR_CALL" not in printed
    inspector.save_data_to_tsv(tmp_path / "events.tsv", include_units=False)
    assert (tmp_path / "events.tsv").read_text().startswith("\tevent_block_name\tevent_name\tp10\t")
    with pytest.raises(ImportError, match="pip install pandas"):
        inspector.to_dataframe()


def test_odd_names_print_safely(tmp_path, capsys):
    path = write_dump(tmp_path / "run.etdp", [run([span(b"\x1b[2J\xff", 0, 1)])])
    Inspector(path).print_data_tabular()
    assert "\x1b" not in capsys.readouterr().out


def test_prim_ops_have_rows():
    rows = tsv_rows(inspect("map", program=MODELS / "map/model.pte"))
    assert any("et_copy_index" in row["event_name"] for row in rows)


def test_a_modules_total_matches_whole_names():
    total = inspect("transformer").find_total_for_module
    assert 0 < total("layers.0.attention") < total("layers.0") <= total("layers")
    assert total("L__self__layers.0") == total("layers.0")
    assert total("attention") >= total("layers.0.attention")


@pytest.mark.parametrize(
    ("given", "meant"), [("layer", "layers"), ("atention", "attention"), ("0.atten", "0.attention")]
)
def test_a_name_that_matches_no_module_gives_zero_and_a_suggestion(given, meant):
    total = inspect("transformer").find_total_for_module
    with pytest.warns(UserWarning, match=rf"module called {given}\. Did you mean {meant}\?"):
        assert total(given) == 0
    assert total(meant) > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["middle", "L__self__middle"])
def test_a_module_too_quick_for_the_clock_gives_a_true_zero(name):
    case = FAULTS / "wrong_delegated_weight"
    inspector = inspect(case, program=case / "model.pte")
    assert inspector.find_total_for_module(name) == 0


def test_mistyped_scales_and_metrics_get_a_suggestion():
    with pytest.raises(ValueError, match=r"no time scale 'cycle'\. Did you mean cycles\? "):
        inspect("mlp", source_time_scale="cycle")
    with pytest.raises(ValueError, match=r"Did you mean SNR\? "):
        inspect("mlp").calculate_numeric_gap("SRN")
    with pytest.warns(UserWarning, match=r"Did you mean cosine_similarity\? "):
        assert compare_results([np.ones(2)], [np.ones(2)], metrics=["cosine"]) == {}


def test_a_traced_program():
    program = etlens.load(MLP / "model.pte", MLP / "model.etrecord", values=True)
    with pytest.raises(etlens.Error, match="trace=True"):
        Inspector(program)
    output = program(np.load(MLP / "io/0/input_0.npy"))
    block = Inspector(program).event_blocks[-1]
    np.testing.assert_array_equal(block.run_output[0], output)
    assert any("aten.addmm.default" in event.op_types for event in block.events)


def test_compare_results(capsys):
    reference = np.float32([3, 4])
    results = compare_results([reference, 1], [reference + np.float32([0, 2**-10]), 1])
    assert list(results) == ["snr", "mse", "cosine_similarity"]
    assert results["mse"] == [2**-21, None]
    assert "N/A" in capsys.readouterr().out
    assert compare_results([reference], [reference], ["snr"]) == {"snr": [math.inf]}
    with pytest.raises(ValueError, match="shapes differ"):
        compare_results([reference], [reference[:1]])


def test_the_gap_opens_at_the_fault(gaps):
    rows = gaps("../faults/wrong_middle_weight", "mse")
    first = next(row for row in rows if row["gap"][0] > 1e-8)
    assert rows[0]["gap"][0] < 1e-8
    assert "wrong" in rows.attrs["verdict"]
    errors = first["aot_intermediate_output"] - first["runtime_intermediate_output"]
    assert first["gap"] == pytest.approx([np.mean(errors**2)])
    sums = gaps("../faults/wrong_middle_weight", "L1")
    by_function = gaps("../faults/wrong_middle_weight", lambda a, b: np.abs(a - b).sum())
    assert [row["gap"][0] for row in sums] == pytest.approx([row["gap"][0] for row in by_function])


@pytest.mark.parametrize(
    "case", ["cond", "map", "channels_last", "mlp/xnnpack", "encode_only", "nan"]
)
def test_a_sound_run_has_no_gap(gaps, case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rows = gaps(case, "MSE")
    assert rows
    assert all(row["gap"][0] < 1e-9 and row["runtime_ops"] for row in rows)


def test_a_comparator_may_preprocess(gaps):
    class Shifted:
        inspector = None

        def preprocessing(self, mapping):
            return {aot: (handles, value + 1) for aot, (handles, value) in mapping.items()}

        def element_compare(self, a, b):
            return float(np.mean(b - a))

    comparator = Shifted()
    rows = gaps("mlp", comparator)
    assert isinstance(comparator.inspector, Inspector)
    assert [row["aot_ops"] for row in rows] == [row["aot_ops"] for row in gaps("mlp", "L1")]
    assert [row["gap"][0] for row in rows] == pytest.approx([1] * len(rows), abs=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_other_references(gaps):
    assert gaps("mlp", "SNR", reference_graph="exported_program")[-1]["gap"][0] > 100
    case = "../faults/int8_clipped"
    against_float = gaps(case, "SNR", reference_graph=MODELS / case / "model.pt2")
    assert against_float[-1]["gap"][0] < 25 < gaps(case, "SNR")[-1]["gap"][0]


def test_gaps_that_cannot_be_had(gaps):
    with pytest.raises(ValueError, match="Choose one of: L1"):
        gaps("mlp", "L2")
    with pytest.raises(ValueError, match="no graph"):
        gaps("mlp", "L1", reference_graph="absent")
    with pytest.raises(ValueError, match="etrecord"):
        Inspector(MLP / "run.etdp").calculate_numeric_gap("L1")
