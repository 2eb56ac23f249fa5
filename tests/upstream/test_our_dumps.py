"""Upstream's own Inspector reads the dumps of our tracer."""

import pytest
import torch
from executorch.devtools import Inspector
from harness import MODELS, etlens, short_name
from upstream_runner import trace_on_upstream

pytestmark = pytest.mark.filterwarnings("ignore")


def blocks_in(folder, case):
    return Inspector(
        etdump_path=str(folder / "run.etdp"),
        etrecord=str(case / "model.etrecord"),
        debug_buffer_path=str(folder / "run.bin"),
    ).event_blocks


def assert_same_events(ours, theirs):
    assert [block.name for block in ours] == [block.name for block in theirs]
    for our_block, their_block in zip(ours, theirs, strict=True):
        torch.testing.assert_close(our_block.run_output, their_block.run_output)
        for event, expected in zip(our_block.events, their_block.events, strict=True):
            for key in "name", "op_types", "debug_handles", "delegate_backend_name":
                assert getattr(event, key) == getattr(expected, key)
            torch.testing.assert_close(event.debug_data, expected.debug_data)


@pytest.mark.parametrize(
    "case",
    [MODELS / name for name in ("mlp", "cnn/xnnpack", "transformer", "several_results", "map")],
    ids=short_name,
)
def test_it_shows_the_same_events_as_for_its_own(case, tmp_path):
    trace_on_upstream(case, tmp_path, "--repeat", 3)
    assert_same_events(blocks_in(tmp_path, case), blocks_in(case, case))


@pytest.mark.parametrize("name", ["mlp", "transformer", "several_results", "map"])
def test_it_reads_the_trace_of_our_runtime(name, tmp_path):
    case = MODELS / name
    files = "--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"
    etlens("run", case / "model.pte", "--inputs", case / "io/0", "--repeat", 2, *files)
    assert_same_events(blocks_in(tmp_path, case), blocks_in(case, case))


def test_it_reads_what_its_own_tracer_cannot_write(tmp_path):
    trace_on_upstream(MODELS / "none_output", tmp_path, "--repeat", 2)
    assert blocks_in(tmp_path, MODELS / "none_output")[1].run_output[1] is None

    trace_on_upstream(MODELS / "f16_logged", tmp_path)
    events = blocks_in(tmp_path, MODELS / "f16_logged")[1].events
    assert torch.float16 in {value.dtype for event in events for value in event.debug_data}
