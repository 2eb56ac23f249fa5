"""etlens.Inspector against upstream's, on the same files."""

import inspect
import io

import etlens
import numpy as np
import pandas as pd
import pytest
import torch
from dump_builder import run, span, write_dump
from executorch.devtools import inspector as upstream
from executorch.devtools import parse_etrecord
from executorch.devtools.inspector.numerical_comparator import L1Comparator
from harness import CORPUS, FAULTS, MODELS, short_name

pytestmark = pytest.mark.filterwarnings("ignore")

# Upstream is wrong, or fails, on loops, branches, state and odd layouts: docs/from-upstream.md.
FIXTURES = "mlp", "cnn/xnnpack", "partly_delegated/xnnpack", "transformer", "several_results"
CORPUS_MODELS = "batch_norm", "topk", "tensor_split", "two_linears/xnnpack", "small_cnn"
CASES = [MODELS / name for name in FIXTURES]
CASES += [CORPUS / "models" / name for name in CORPUS_MODELS if CORPUS.exists()]


def both(case, **options):
    files = {
        "etdump_path": str(case / "run.etdp"),
        "etrecord": str(case / "model.etrecord"),
        "debug_buffer_path": str(case / "run.bin"),
    }
    return etlens.Inspector(**files | options), upstream.Inspector(**files | options)


def assert_same_frames(ours, theirs):
    assert list(ours.dtypes.items()) == list(theirs.dtypes.items())
    assert ours.index.equals(theirs.index)
    for column in ours:
        for found, expected in zip(ours[column], theirs[column], strict=True):
            if column == "debug_data":
                torch.testing.assert_close(found, expected, rtol=0, atol=0)
            elif isinstance(expected, float) or column == "raw":
                assert found == pytest.approx(expected, abs=1e-7, nan_ok=True), column
            else:
                assert found == expected, column


def tsv_frame(inspector):
    text = io.StringIO()
    inspector.save_data_to_tsv(text)
    return pd.read_csv(io.StringIO(text.getvalue()), sep="\t")


def copy_layers_of_xnnpack_events(ours, theirs):
    """Upstream gives those events no layer, and that must be the only difference."""
    for block, other_block in zip(ours.event_blocks, theirs.event_blocks, strict=True):
        for event, other in zip(block.events, other_block.events, strict=True):
            if event.delegate_debug_identifier is None:
                continue
            assert event.op_types and event.module_hierarchy and event.stack_traces, event.name
            assert not other.op_types and not other.debug_handles
            for name in "op_types", "debug_handles", "module_hierarchy", "stack_traces":
                setattr(other, name, getattr(event, name))


@pytest.mark.parametrize("case", CASES, ids=short_name)
def test_the_same_events(case):
    ours, theirs = both(case)
    copy_layers_of_xnnpack_events(ours, theirs)
    assert_same_frames(ours.to_dataframe(), theirs.to_dataframe())
    pd.testing.assert_frame_equal(tsv_frame(ours), tsv_frame(theirs))
    for block, expected in zip(ours.event_blocks, theirs.event_blocks, strict=True):
        assert block.bundled_input_index == expected.bundled_input_index
        torch.testing.assert_close(block.run_output, expected.run_output)
        for event, other in zip(block.events, expected.events, strict=True):
            assert event.asdict().keys() == other.asdict().keys()
            if not event.name.startswith(("Method::", "Program::")):
                assert event.debug_handles == other.debug_handles
                assert event.num_outputs == other.num_outputs
    assert_same_frames(block.to_dataframe(), expected.to_dataframe())
    assert_same_frames(event.to_dataframe(), other.to_dataframe())


@pytest.mark.parametrize(
    "name", ["__init__", "to_dataframe", "save_data_to_tsv", "calculate_numeric_gap"]
)
def test_the_same_parameters(name):
    def positional(owner):
        return [
            (each.name, getattr(each.default, "value", each.default))
            for each in inspect.signature(getattr(owner, name)).parameters.values()
            if each.kind is not each.KEYWORD_ONLY
        ]

    assert positional(etlens.Inspector) == positional(upstream.Inspector)


def test_upstreams_own_objects_are_taken():
    record = parse_etrecord(str(MODELS / "mlp/model.etrecord"))
    ours, theirs = both(MODELS / "mlp", etrecord=record, target_time_scale=upstream.TimeScale.US)
    assert_same_frames(ours.to_dataframe(), theirs.to_dataframe())
    assert ours.get_exported_program() is theirs.get_exported_program()
    assert both(MODELS / "mlp")[0].get_exported_program().dialect == "EDGE"


@pytest.mark.parametrize(
    "parser", [None, lambda blobs: {"size": len(blobs[0])}, lambda blobs: [*map(len, blobs)]]
)
def test_delegate_metadata_and_clocks(parser, tmp_path):
    events = [span(None, 10, 30, 0, 1, b"ab"), span(None, 30, 70, 0, "conv", b"c")]
    dump = write_dump(tmp_path / "run.etdp", [run([*events, span("DELEGATE_CALL", 0, 99, 0)])] * 2)
    ours, theirs = (
        module.Inspector(
            etdump_data=dump.read_bytes(),
            delegate_metadata_parser=parser,
            delegate_time_scale_converter=lambda name, ticks: ticks / len(name),
        ).to_dataframe(False, True)
        for module in (etlens, upstream)
    )
    assert_same_frames(ours, theirs)


def test_module_totals():
    ours, theirs = both(MODELS / "transformer")
    for name in "attention", "layers.0", "classifier", "absent":
        assert ours.find_total_for_module(name) == pytest.approx(theirs.find_total_for_module(name))


def test_reference_outputs():
    ours, theirs = (each.event_blocks[1] for each in both(MODELS / "bundled_once"))
    torch.testing.assert_close(ours.reference_output, theirs.reference_output)
    outputs = ours.reference_output, [value + 0.5 for value in ours.run_output]
    expected = upstream.compare_results(*outputs)
    for name, values in etlens.compare_results(*outputs).items():
        assert values == pytest.approx(expected[name], abs=0.006)


@pytest.mark.parametrize("distance", ["MSE", "L1", L1Comparator()], ids=["MSE", "L1", "object"])
def test_the_same_gaps(distance):
    case = FAULTS / "wrong_middle_weight"
    record = parse_etrecord(str(case / "model.etrecord"))
    record.update_representative_inputs([torch.from_numpy(np.load(case / "io/0/input_0.npy"))])
    ours, theirs = (
        each.calculate_numeric_gap(distance, reference_graph="edge_dialect_exported_program")
        for each in both(case, etrecord=record)
    )
    assert list(ours.dtypes.items()) == list(theirs.dtypes.items())
    # Of the nodes that share a handle, upstream has only the last.
    ours = ours.drop_duplicates("aot_debug_handle", keep="last").to_dict("records")
    for row, expected in zip(ours, theirs.to_dict("records"), strict=True):
        for column in "aot_debug_handle", "runtime_debug_handle", "runtime_ops":
            assert row[column] == expected[column]
        assert row["stacktraces"].items() <= expected["stacktraces"].items()
        assert row["gap"] == pytest.approx(expected["gap"], rel=1e-3, abs=1e-4)
        for column in "aot_intermediate_output", "runtime_intermediate_output":
            torch.testing.assert_close(row[column], expected[column])
